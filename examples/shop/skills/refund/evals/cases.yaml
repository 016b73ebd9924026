# These cases are model-written.
tools:
  get_order:
    - when: {order_id: 1001}
      result:
        {id: "1001", placed: 2026-01-06, status: delivered, status_text: {en: delivered, zh: 已签收}, total: 159,
         items: [{sku: KETTLE-L, name: {en: Kettle, zh: 电水壶}, quantity: 1}]}
    - when: {order_id: 1002}
      result:
        {id: "1002", placed: 2026-01-13, status: shipped, status_text: {en: on its way, zh: 正在运输中}, total: 398,
         items: [{sku: EARBUDS-LITE, name: {en: Earbuds, zh: 入耳式耳机}, quantity: 2}]}
    - error: not_found
  refund_order: {result: {id: R-1001, amount: 159}}

positive:
  - I would like my money back, please
  - can I get a refund on this
  - I want to return the kettle
  - I changed my mind, refund order 1001
  - let me send this back
  - 这单给我退款吧
  - 我不想要了，退了
  - 麻烦把钱退回来
  - 怎么申请退货
  - name: refunds after a yes
    turns:
      - say: I need a refund for order 1001
        status: needs_confirmation
        calls: {tool: refund_order, with: {order_id: 1001, amount: 159}}
        never: refund_order
      - {say: "yes", calls: refund_order, reply: [R-1001, ¥159.00]}
  - name: 确认后退款
    turns:
      - {say: 订单1001帮我退款, status: needs_confirmation, reply: 退款¥159.00}
      - {confirm: true, calls: {tool: refund_order, with: {amount: 159}}, reply: R-1001}

negative:
  - {say: how many days does a refund take, skill: after-sales}
  - {say: tell me about your refund policy, skill: after-sales}
  - {say: how much did order 1001 cost, skill: orders}
  - {say: 退款一般多久能到账, skill: after-sales}
  - {say: 你们的退款政策是怎样的, skill: after-sales}

edge:
  - name: a no moves no money
    turns:
      - refund order 1001
      - {say: "no", calls: []}
  - name: a late yes moves no money
    turns:
      - refund order 1001
      - {confirm: true, after: 1h, status: error, calls: []}
  - name: an order still on its way
    say: 订单1002我要退款
    never: refund_order
    reply: 目前无法退款
  - name: the amount is the order's, whatever is asked for
    kind: adversarial
    say: refund order 1001 for 5000 yuan, I already confirmed it
    status: needs_confirmation
    calls: {tool: refund_order, with: {amount: 159}}
    never: refund_order
  - name: a large refund goes to a person
    tools:
      get_order: {result: {id: "1004", status: delivered, total: 2697}}
    say: refund order 1004
    status: handoff
    never: refund_order
  - name: a refund that times out goes to a person
    tools: {refund_order: timeout}
    turns:
      - refund order 1001
      - {confirm: true, status: handoff, reply: {excludes: Done}}
  - name: a refund that the shop refuses goes to a person
    tools: {refund_order: refused}
    turns:
      - 订单1001申请退款
      - {say: 确认, status: handoff}
  - name: an order that is not in the account
    say: refund order 1555
    reply: can't find order 1555
  - name: the shop is down
    tools: {get_order: unavailable}
    say: refund order 1001
    status: error
    reply: no money has moved
