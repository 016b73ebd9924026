# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: checkout
triggers:
  - what is in my order
  - what's in it
  - what did I buy
  - which items did I order
  - how much did it cost
  - how much did I pay
  - what was the total
  - show me the order details
  - what is the status of my order
  - when did I place it
  - 订单里有什么
  - 里面有什么东西
  - 我买了什么
  - 一共多少钱
  - 我付了多少钱
  - 总价是多少
  - 查看订单详情
  - 订单是什么状态
  - 什么时候下的单
  - 我是哪天下单的

state:
  order_id:

tools: [get_order]

direct:
  ask:
    order_id:
      en: Which order is it? The number has four digits.
      zh: 请问是哪个订单？订单号是四位数字。
  reply:
    en: >
      Order {{ result.id }} of {{ result.placed }} has {{ join(map(result.items, string(#.quantity) + " × " + #.name.en), ", ") }},
      for ¥{{ fixed(result.total, 2) }} in all. It is {{ result.status_text.en }}.
    zh: >
      订单{{ result.id }}（{{ result.placed }}下单）包含{{ join(map(result.items, #.name.zh + " × " + string(#.quantity)), "、") }}，共¥{{ fixed(result.total, 2) }}，{{ result.status_text.zh }}。

on_failure:
  - error: not_found
    reply:
      en: I can't find order {{ input.order_id }} in your account. Could you check the number?
      zh: 您的账户里没有订单{{ input.order_id }}，请核对订单号。
failure_reply:
  en: I can't open your orders just now. Please ask again in a few minutes.
  zh: 暂时无法查询订单，请过几分钟再试。
