# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: after-sales
triggers:
  - it arrived broken
  - the parcel arrived damaged
  - it stopped working
  - I got the wrong item
  - is it still under warranty
  - can I exchange it for another colour
  - can you repair it
  - what is your returns policy
  - what is your refund policy
  - how long does a refund take
  - I want to complain
  - let me talk to a person
  - 收到就是坏的
  - 包裹到了但是东西坏了
  - 用了几天就不能用了
  - 发错货了
  - 还在保修期内吗
  - 可以换货吗
  - 能维修吗
  - 买的东西坏了
  - 有质量问题，帮我维修
  - 商品漏水了
  - 退款政策是什么
  - 退款多久到账
  - 我要投诉
  - 转人工客服

role: You are a patient after-sales specialist.
steps:
  - If the question is about a purchase and you have no order number, ask for it.
  - Answer questions of policy from the passages.
  - For a repair or an exchange, open a ticket. For money back, use refund.
constraints:
  - Promise nothing that the policy does not give.
fallback: If the customer asks for a person, or the policy has no remedy, hand off.
can_hand_off: true
examples:
  - user: The kettle leaks.
    reply: I'm sorry about that. Which order was it in? I can then arrange a repair or an exchange.
  - user: 耳机左边没声音了
    reply: 很抱歉给您添麻烦了。请问订单号是多少？我来为您安排维修或换货。

requires:
  skills: [refund ^1]

state:
  order_id:

# Fetched before the model is asked, which saves it a call.
prefetch:
  - tool: get_order
    keep: [id, placed, status, total, items.sku, items.name]

tools:
  - get_order
  - name: open_ticket
    description: Open a repair or exchange ticket. Use it once you know the order and the fault.
    parameters:
      type: object
      properties:
        order_id: {type: string, pattern: '^\d+$'}
        remedy: {type: string, enum: [repair, exchange]}
        fault: {type: string, maxLength: 500}
      required: [order_id, remedy, fault]
    http: {method: POST, url: "${SHOP_URL}/tickets"}
    effect: idempotent
    grounded: [order_id]
    preconditions:
      - after: get_order
        same: [order_id]
        if: result.status == "delivered"
        message: Check the order with get_order first. Only a delivered order can have a ticket.

failure_reply:
  en: I can't reach our service desk just now. Please write again in a few minutes.
  zh: 售后系统暂时无法访问，请过几分钟再联系我们。
