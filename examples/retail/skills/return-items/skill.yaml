# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: support
triggers:
  - I want to return an item
  - I'd like to send this back
  - return everything that I received
  - I want a refund
  - give me my money back
  - how much would I get back if I return it
  - refund it to my gift card
  - start a return
  - it arrived and I don't want to keep it

state:
  user_id:

tools:
  - find_user_id_by_email
  - find_user_id_by_name_zip
  - get_user_details
  - get_order_details
  - calculate
  - return_delivered_order_items
  - transfer_to_human_agents
