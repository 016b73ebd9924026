positive:
  - exchange the mug for a bigger size
  - I received it and want another colour
  - I need a replacement
negative:
  - I want to return an umbrella
edge:
  - name: an order that was not checked is left alone
    state: {user_id: customer_a}
    say: "exchange item 202 of #W0000003 for 201, on paypal_1"
    model:
      - calls:
          - tool: exchange_delivered_order_items
            with: {order_id: "#W0000003", item_ids: ["202"], new_item_ids: ["201"], payment_method_id: paypal_1}
      - I can't do that yet.
    status: ok
    never: [exchange_delivered_order_items]
