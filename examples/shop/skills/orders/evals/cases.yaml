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

positive:
  - remind me what I ordered
  - which items are in order 1002
  - how much was I charged in total
  - can I see the details of that order
  - on what date did I place the order
  - 这个订单我都买了些什么
  - 我那单总共花了多少钱
  - 给我看下订单的详情
  - 这单是哪天下的
  - say: What did I buy in order 1002?
    calls: {tool: get_order, with: {order_id: 1002}}
    reply: [2 × Earbuds, ¥398.00]
  - say: 订单1001一共付了多少钱
    calls: {tool: get_order, with: {order_id: 1001}}
    reply: [电水壶 × 1, ¥159.00]

negative:
  - {say: when will order 1002 arrive, skill: logistics}
  - {say: please refund order 1001, skill: refund}
  - {say: which keyboard should I buy, skill: product-advice}
  - {say: 订单1001我要申请退款, skill: refund}
  - {say: 订单1002发货了没, skill: logistics}

edge:
  - name: follows a question about the parcel
    tools:
      track_parcel: {result: {status: packing, arrives: 2026-01-18}}
    turns:
      - {say: where is my order 1002, skill: logistics}
      - {say: "and what is in it?", skill: orders, calls: {tool: get_order, with: {order_id: 1002}}, reply: Earbuds, unrelated: [2026-01-18]}
  - name: asks for the number, then uses it
    turns:
      - {say: 我到底买了什么, calls: [], reply: 哪个订单}
      - {say: 是1001, skill: orders, reply: 电水壶}
  - name: an amount is no order number
    say: did I pay ¥1299 in total?
    calls: []
    reply: Which order
  - name: an order that is not in the account
    say: show the details of order 1777
    reply: can't find order 1777
  - name: the shop is down
    tools: {get_order: unavailable}
    say: what is in order 1001
    status: error
    reply: can't open your orders
