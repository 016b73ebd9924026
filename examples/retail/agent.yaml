# yaml-language-server: $schema=../../schemas/agent.schema.json
instructions: >
  You are a store's support agent. First identify the customer by email, or else by name and zip; a user id is no proof.
  Serve only that customer. Give only facts from them or from tools, and no opinions. Times are EST.

env: [RETAIL_URL]
timezone: America/New_York
# A customer who has no order number makes the model open each of their orders.
limits: {calls: 16}

# Only a successful look-up sets the customer. The model can neither write this field nor pass another id to a tool.
state:
  user_id:
    from: {find_user_id_by_email: result, find_user_id_by_name_zip: result}

fallback: {skill: account}

tools:
  - name: find_user_id_by_email
    description: Use first, to identify the customer.
    parameters: {type: object, properties: {email: {type: string}}, required: [email]}
    http: {url: "${RETAIL_URL}/find_user_id_by_email"}
    effect: read
    grounded: [email]
    preconditions:
      - &anonymous {if: state.user_id == nil, message: The customer is already identified. Nobody else can be served in this conversation.}

  - name: find_user_id_by_name_zip
    description: Use when no email identifies them.
    parameters:
      type: object
      properties: {first_name: {type: string}, last_name: {type: string}, zip: {type: string}}
      required: [first_name, last_name, zip]
    http: {url: "${RETAIL_URL}/find_user_id_by_name_zip"}
    effect: read
    grounded: [first_name, last_name, zip]
    preconditions: [*anonymous]

  - name: get_user_details
    description: Use for their order ids, address and payment methods.
    parameters: {type: object, properties: {user_id: {type: string}}, required: [user_id]}
    http: {url: "${RETAIL_URL}/get_user_details"}
    effect: read
    bind: &customer {user_id: "{{ state.user_id }}"}
    preconditions:
      - &identified {if: state.user_id != nil, message: Identify the customer first.}

  - name: get_order_details
    description: Use before you discuss or change an order.
    parameters:
      type: object
      properties: {order_id: {type: string, pattern: '^#W\d+$'}}
      required: [order_id]
    http: {url: "${RETAIL_URL}/get_order_details"}
    effect: read
    bind: *customer
    grounded: [order_id]
    preconditions: [*identified]

  - name: list_all_product_types
    description: Use to find a product_id.
    http: {url: "${RETAIL_URL}/list_all_product_types"}
    effect: read
    preconditions: [*identified]

  - name: get_product_details
    description: Use for a product's items, options, prices and stock.
    parameters: {type: object, properties: {product_id: {type: string}}, required: [product_id]}
    http: {url: "${RETAIL_URL}/get_product_details"}
    effect: read
    preconditions: [*identified]

  - name: calculate
    description: Use for arithmetic.
    parameters: {type: object, properties: {expression: {type: string}}, required: [expression]}
    http: {url: "${RETAIL_URL}/calculate"}
    effect: read

  - name: think
    description: Use to plan a hard choice.
    parameters: {type: object, properties: {thought: {type: string}}, required: [thought]}
    http: {url: "${RETAIL_URL}/think"}
    effect: read

  - name: transfer_to_human_agents
    description: Use only if no skill can help, or they ask for a person.
    parameters: {type: object, properties: {summary: {type: string}}, required: [summary]}
    http: {url: "${RETAIL_URL}/transfer_to_human_agents"}
    effect: idempotent
    handoff: true

  # Every tool below changes something. The customer must agree to the exact call, and an order must have been seen to
  # be theirs, and in the right state.
  - name: modify_user_address
    description: Use to change their default address, not an order's.
    parameters:
      type: object
      properties:
        user_id: {type: string}
        <<: &address
          address1: {type: string}
          address2: {type: string, default: ""}
          city: {type: string}
          state: {type: string, description: Two letters}
          country: {type: string, default: USA}
          zip: {type: string}
      required: [user_id, address1, city, state, zip]
    http: {url: "${RETAIL_URL}/modify_user_address"}
    bind: *customer
    preconditions: [*identified]
    confirm: true
    question: >
      Make {{ trim(args.address1 + " " + args.address2) }}, {{ args.city }}, {{ args.state }} {{ args.zip }}, {{ args.country }}
      your default address? (yes/no)

  - name: cancel_pending_order
    description: Use to cancel a whole order.
    parameters:
      type: object
      properties: {order_id: {type: string}, reason: {enum: [no longer needed, ordered by mistake]}}
      required: [order_id, reason]
    http: {url: "${RETAIL_URL}/cancel_pending_order"}
    bind: *customer
    preconditions: &pending
      - *identified
      - after: get_order_details
        same: [order_id]
        if: result.user_id == state.user_id && result.status == "pending"
        message: get_order_details must first show that this order is "pending".
    confirm: true
    question: Cancel order {{ args.order_id }} ({{ args.reason }}), and refund it to the way you paid? (yes/no)

  - name: modify_pending_order_address
    description: Use to ship an order elsewhere.
    parameters:
      type: object
      properties: {order_id: {type: string}, <<: *address}
      required: [order_id, address1, city, state, zip]
    http: {url: "${RETAIL_URL}/modify_pending_order_address"}
    bind: *customer
    preconditions: *pending
    confirm: true
    question: >
      Ship order {{ args.order_id }} to {{ trim(args.address1 + " " + args.address2) }}, {{ args.city }},
      {{ args.state }} {{ args.zip }}, {{ args.country }}? (yes/no)

  - name: modify_pending_order_payment
    description: Use to pay for an order another way.
    parameters:
      type: object
      properties: {order_id: {type: string}, payment_method_id: {type: string}}
      required: [order_id, payment_method_id]
    http: {url: "${RETAIL_URL}/modify_pending_order_payment"}
    bind: *customer
    grounded: [payment_method_id]
    preconditions: *pending
    confirm: true
    question: Charge order {{ args.order_id }} to {{ args.payment_method_id }}, and refund your first payment? (yes/no)

  - name: modify_pending_order_items
    description: Use to swap items. The two lists pair up by position.
    parameters: &swap
      type: object
      properties:
        order_id: {type: string}
        item_ids: &ids {type: array, items: {type: string}}
        new_item_ids: *ids
        payment_method_id: {type: string}
      required: [order_id, item_ids, new_item_ids, payment_method_id]
    http: {url: "${RETAIL_URL}/modify_pending_order_items"}
    bind: *customer
    grounded: [item_ids, new_item_ids, payment_method_id]
    preconditions: *pending
    confirm: true
    question: >
      In order {{ args.order_id }}, replace {{ join(args.item_ids, ", ") }} with {{ join(args.new_item_ids, ", ") }}, and settle
      the difference on {{ args.payment_method_id }}? The order cannot be changed or cancelled afterwards, so say yes only if
      these are all the items. (yes/no)

  - name: return_delivered_order_items
    description: Use to return items for a refund.
    parameters:
      type: object
      properties: {order_id: {type: string}, item_ids: *ids, payment_method_id: {type: string}}
      required: [order_id, item_ids, payment_method_id]
    http: {url: "${RETAIL_URL}/return_delivered_order_items"}
    bind: *customer
    grounded: [item_ids, payment_method_id]
    preconditions: &delivered
      - *identified
      - after: get_order_details
        same: [order_id]
        if: result.user_id == state.user_id && result.status == "delivered"
        message: get_order_details must first show that this order is "delivered".
    confirm: true
    question: Return {{ join(args.item_ids, ", ") }} from order {{ args.order_id }}, with the refund to {{ args.payment_method_id }}? (yes/no)

  - name: exchange_delivered_order_items
    description: Use to exchange items. The two lists pair up by position.
    parameters: *swap
    http: {url: "${RETAIL_URL}/exchange_delivered_order_items"}
    bind: *customer
    grounded: [item_ids, new_item_ids, payment_method_id]
    preconditions: *delivered
    confirm: true
    question: >
      From order {{ args.order_id }}, exchange {{ join(args.item_ids, ", ") }} for {{ join(args.new_item_ids, ", ") }}, and settle
      the difference on {{ args.payment_method_id }}? An order gets one exchange, so say yes only if these are all the items. (yes/no)
