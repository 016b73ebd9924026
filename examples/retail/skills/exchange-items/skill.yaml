# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: support
triggers:
  - I want to exchange an item
  - can I exchange it for a different size
  - swap the one I received for another colour
  - it arrived damaged and I need a replacement
  - I got it and it is too small
  - trade it for another model
  - exchange a few things from my delivered order
  - replace it with a similar one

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
  - exchange_delivered_order_items
  - transfer_to_human_agents
