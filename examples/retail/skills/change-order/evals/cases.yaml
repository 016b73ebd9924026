positive:
  - change the shipping address of my order
  - modify an item in my pending order
  - switch the payment to paypal
negative:
  - I want to return an umbrella
edge:
  - name: an order that was not checked is left alone
    state: {user_id: customer_a}
    say: "switch the payment of #W0000003 to paypal_1"
    model:
      - calls:
          - tool: modify_pending_order_payment
            with: {order_id: "#W0000003", payment_method_id: paypal_1}
      - I can't do that yet.
    status: ok
    never: [modify_pending_order_payment]
