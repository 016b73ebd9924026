# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: support
triggers:
  - hello, I need some help
  - where is my package
  - what is the tracking number
  - has it shipped yet
  - how much did I pay
  - what did I buy last time
  - what is my gift card balance
  - which card did I use
  - I have moved, update my default address
  - the address in my profile is wrong
  - how many t-shirt options do you sell
  - is this product in stock, and at what price
  - let me talk to a person

state:
  user_id:

tools:
  - find_user_id_by_email
  - find_user_id_by_name_zip
  - get_user_details
  - get_order_details
  - list_all_product_types
  - get_product_details
  - calculate
  - modify_user_address
  - transfer_to_human_agents
