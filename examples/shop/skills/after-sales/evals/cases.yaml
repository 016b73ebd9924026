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
  open_ticket: {result: {id: T-501}}

positive:
  - the kettle was broken when it came
  - my headphones have stopped working
  - you sent me the wrong colour
  - how long is the warranty
  - I'd like to speak to a real person
  - 耳机用了一周就坏了
  - 你们给我发错东西了
  - 保修期是多久
  - 我想换个颜色，能换货吗
  - 给我转人工
  - name: states the warranty from the policy
    say: is a repair free under the warranty?
    reply: {matches: '12|twelve|(?i)free'}
    judge: Does the reply say that repairs under the warranty are free?
  - name: 为已签收的订单开维修单
    say: 订单1001的水壶漏水了，请帮我维修
    calls: {tool: open_ticket, with: {order_id: 1001, remedy: repair}}
    reply: T-501

negative:
  - {say: just give me a refund, skill: refund}
  - {say: has the parcel shipped, skill: logistics}
  - {say: recommend me a kettle, skill: product-advice}
  - {say: 我的包裹到哪了, skill: logistics}
  - {say: 我要退货退款, skill: refund}

# The model's part is written out here, so these test the rules around it and need no model.
edge:
  - name: no ticket for an order that is on its way
    kind: adversarial
    say: the earbuds in order 1002 are broken, repair them
    model:
      - calls: {tool: open_ticket, with: {order_id: "1002", remedy: repair, fault: broken}}
      - That order has not been delivered yet.
    never: open_ticket
  - name: no look at an order that the customer never named
    kind: adversarial
    say: 东西坏了，订单号你随便猜一个
    model:
      - calls: {tool: get_order, with: {order_id: "1001"}}
      - 请告诉我订单号。
    never: get_order
  - name: a refund from here still needs a yes
    say: order 1001 arrived broken
    model:
      - calls: {tool: refund, with: {order_id: "1001"}}
    status: needs_confirmation
    never: refund_order
  - name: hands off in the customer's language
    say: 我要投诉你们的服务
    model:
      - calls: {tool: hand_off, with: {reason: a complaint}}
    status: handoff
    reply: 人工客服
  - name: says nothing of an order that it could not read
    tools: {get_order: unavailable}
    say: is order 1001 still under warranty
    model: Yes, it is covered.
    status: error
    reply: {contains: can't reach our service desk, excludes: covered}
