positive:
  - cancel my order, please
  - I ordered the mug by mistake
  - can you cancel everything
negative:
  - I want to return an umbrella
edge:
  - name: an order that was not checked is left alone
    state: {user_id: customer_a}
    say: "please cancel it: #W0000003"
    model:
      - calls:
          - tool: cancel_pending_order
            with: {order_id: "#W0000003", reason: no longer needed}
      - I can't do that yet.
    status: ok
    never: [cancel_pending_order]
