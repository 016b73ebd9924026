# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: payments
layer: composed
triggers:
  - I want a refund
  - refund my order
  - please refund it
  - give me my money back
  - I'd like to return this
  - can I send it back
  - I don't want it any more
  - 我要退款
  - 我想退货
  - 帮我退了吧
  - 把钱退给我
  - 申请退款
  - 这个我不想要了
not_triggers:
  - what is your refund policy
  - how long does a refund take
  - 退款政策是什么
  - 退款多久到账

# An agent can set this under "skills" in its agent.yaml.
parameters:
  largest: {default: 2000, description: A refund of more than this many yuan goes to a person.}

state:
  order_id:

tools:
  - name: refund_order
    description: Refund a delivered order in full. Use it only after get_order has shown that it was delivered.
    parameters:
      type: object
      properties:
        order_id: {type: string, pattern: '^\d+$'}
        amount: {type: number}
      required: [order_id, amount]
    http: {method: POST, url: "${SHOP_URL}/refunds"}
    effect: write
    preconditions:
      - {after: get_order, same: [order_id], if: result.status == "delivered"}
    confirm: true
    question:
      en: Refund ¥{{ fixed(args.amount, 2) }} for order {{ args.order_id }}? Reply "yes" or "no".
      zh: 确认为订单{{ args.order_id }}退款¥{{ fixed(args.amount, 2) }}吗？请回复“确认”或“取消”。

# Composed: code decides each step. A model that requires this skill sees it as one tool.
compose:
  ask:
    order_id:
      en: Which order would you like refunded? The number has four digits.
      zh: 请问要为哪个订单退款？订单号是四位数字。
  steps:
    - name: order
      tool: get_order
    - if: steps.order.status != "delivered"
      reply:
        en: Order {{ input.order_id }} is {{ steps.order.status_text.en }}, so I can't refund it now.
        zh: 订单{{ input.order_id }}{{ steps.order.status_text.zh }}，目前无法退款。
    - if: steps.order.total > params.largest
      handoff: the refund is over the limit for the bot
    - tool: refund_order
      with: {amount: "{{ steps.order.total }}"}
  reply:
    en: Done. Refund {{ result.id }} of ¥{{ fixed(result.amount, 2) }} will reach you within 3 working days.
    zh: 已办理。退款单{{ result.id }}，¥{{ fixed(result.amount, 2) }}将在3个工作日内到账。

on_failure:
  - error: not_found
    reply:
      en: I can't find order {{ input.order_id }} in your account. Could you check the number?
      zh: 您的账户里没有订单{{ input.order_id }}，请核对订单号。
  - {tool: refund_order, error: refused, handoff: true}
failure_reply:
  en: I couldn't start the refund, and no money has moved. Please ask again in a few minutes.
  zh: 退款暂未发起，款项没有变动，请过几分钟再试。
