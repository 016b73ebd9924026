# These cases are model-written.
tools:
  track_parcel:
    - when: {order_id: 1001}
      result: {status: delivered, carrier: {en: Swift Post, zh: 迅达快递}, tracking_number: SP7730415, arrives: 2026-01-09}
    - when: {order_id: 1002}
      result: {status: shipped, carrier: {en: Swift Post, zh: 迅达快递}, tracking_number: SP7731268, location: {en: Hangzhou, zh: 杭州}, arrives: 2026-01-16}
    - when: {order_id: 1003}
      result: {status: packing, arrives: 2026-01-18}
    - error: not_found

positive:
  - any news on where the parcel has got to?
  - could you track order 1002 for me
  - has my kettle been shipped
  - what day will the package arrive
  - I need the tracking number, please
  - 帮我看看包裹到哪儿了
  - 我的东西发货没有
  - 大概哪天能送到啊
  - 物流怎么一直没更新
  - say: Where is order 1002 right now?
    calls: {tool: track_parcel, with: {order_id: 1002}}
    reply: [Hangzhou, 2026-01-16]
  - say: 订单1001的快递到哪里了
    calls: {tool: track_parcel, with: {order_id: 1001}}
    reply: [迅达快递, 已于2026-01-09送达]

negative:
  - {say: my parcel came and the kettle is damaged, skill: after-sales}
  - {say: how much did I pay for order 1002, skill: orders}
  - {say: I'd like a refund for order 1001, skill: refund}
  - {say: 订单1002里都有什么, skill: orders}
  - {say: 有什么耳机推荐吗, skill: product-advice}

edge:
  - name: asks for the number, then uses it
    turns:
      - {say: where has my package got to, calls: [], reply: Which order}
      - {say: "1003", skill: logistics, calls: {tool: track_parcel, with: {order_id: 1003}}, reply: being packed}
  - name: full-width digits
    say: 查下物流，单号１００２
    calls: {tool: track_parcel, with: {order_id: 1002}}
    reply: 杭州
  - name: two numbers are not guessed between
    say: track 1001 or 1002, I forget which
    calls: []
    reply: Which order
  - name: a second order replaces the first
    turns:
      - track order 1002
      - {say: and where is order 1001, skill: logistics, reply: SP7730415, unrelated: [Hangzhou, SP7731268]}
  - name: an order that is not in the account
    say: where is order 1999
    reply: can't find order 1999
  - name: the carrier is down
    state: {order_id: 1002}
    tools: {track_parcel: timeout}
    say: 快递现在到哪了
    status: error
    reply: 暂时查不到物流信息
