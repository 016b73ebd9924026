positive:
  - I want to return the umbrella
  - can I get my money back
  - I'd like a refund
negative:
  - I want to cancel the order
edge:
  - name: an order that was not checked is left alone
    state: {user_id: customer_a}
    say: "I want to return item 202 of #W0000003, refund to paypal_1"
    model:
      - calls:
          - tool: return_delivered_order_items
            with: {order_id: "#W0000003", item_ids: ["202"], payment_method_id: paypal_1}
      - I can't do that yet.
    status: ok
    never: [return_delivered_order_items]
