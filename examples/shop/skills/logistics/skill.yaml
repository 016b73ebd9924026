# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: logistics
triggers:
  - where is my parcel
  - where is my order
  - track my package
  - has it shipped yet
  - when will it arrive
  - when will my order be delivered
  - which carrier has it
  - what is the tracking number
  - the delivery is late
  - 我的快递到哪了
  - 我的订单到哪了
  - 包裹在哪里
  - 查一下物流
  - 发货了吗
  - 东西发货了没有
  - 怎么还没有发货
  - 什么时候能送到
  - 几天能到货
  - 是哪家快递
  - 快递单号是多少
not_triggers:
  - the parcel arrived damaged
  - 包裹到了但是东西坏了

state:
  order_id:

tools:
  - name: track_parcel
    description: Get the carrier, last stop and arrival date of an order's parcel. Use it for any question about delivery.
    parameters:
      type: object
      properties:
        order_id: {type: string, pattern: '^\d+$'}
      required: [order_id]
    http: {method: GET, url: "${SHOP_URL}/orders/{order_id}/parcel"}

# Direct: no model is asked, and no token is spent.
direct:
  ask:
    order_id:
      en: Which order is it? The number has four digits.
      zh: 请问是哪个订单？订单号是四位数字。
  reply:
    en: >
      {{ result.status == "packing" ? "Order " + input.order_id + " is being packed, and should arrive on " + result.arrives + "." :
      "Order " + input.order_id + " (" + result.carrier.en + " " + result.tracking_number + ") " +
      (result.status == "delivered" ? "was delivered on " : "is in " + result.location.en + ", and should arrive on ") + result.arrives + "." }}
    zh: >
      {{ result.status == "packing" ? "订单" + input.order_id + "正在打包，预计" + result.arrives + "送达。" :
      "订单" + input.order_id + "（" + result.carrier.zh + " " + result.tracking_number + "）" +
      (result.status == "delivered" ? "已于" : "已到达" + result.location.zh + "，预计") + result.arrives + "送达。" }}

on_failure:
  - error: not_found
    reply:
      en: I can't find order {{ input.order_id }} in your account. Could you check the number?
      zh: 您的账户里没有订单{{ input.order_id }}，请核对订单号。
failure_reply:
  en: I can't reach the carrier just now. Please ask again in a few minutes.
  zh: 暂时查不到物流信息，请过几分钟再试。
