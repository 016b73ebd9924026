# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: support
triggers:
  - I need to modify my pending order
  - change the shipping address
  - send it to my new address instead
  - I entered the wrong delivery address
  - switch the payment to another card
  - pay with my gift card instead
  - change the colour before it ships
  - modify an item that I just ordered
  - upgrade to the bigger model in my pending order
  - change the items to cheaper ones

state:
  user_id:

tools:
  - find_user_id_by_email
  - find_user_id_by_name_zip
  - get_user_details
  - get_order_details
  - get_product_details
  - calculate
  - think
  - modify_pending_order_address
  - modify_user_address
  - modify_pending_order_payment
  - modify_pending_order_items
  - transfer_to_human_agents
