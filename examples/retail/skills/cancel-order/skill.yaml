# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: support
triggers:
  - I want to cancel my order
  - please cancel it
  - cancel all my pending orders
  - can I still cancel
  - I ordered it by mistake
  - I no longer need it, don't ship it
  - call off my purchase
  - stop the order before it goes out
  - cancel one item

state:
  user_id:

tools:
  - find_user_id_by_email
  - find_user_id_by_name_zip
  - get_user_details
  - get_order_details
  - calculate
  - cancel_pending_order
  - transfer_to_human_agents
