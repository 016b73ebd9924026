# yaml-language-server: $schema=../../schemas/agent.schema.json
instructions: >
  You are the support agent of an online shop. Answer briefly, in the customer's language.
  Prices are in yuan. State only what a tool or a passage told you.

# Only the names listed here can be read as ${NAME}.
env: [SHOP_URL]
timezone: Asia/Shanghai

# Shared by all skills, so that "what is in it?" can follow a question about a parcel.
state:
  order_id:
    # Four digits that are no part of a longer number, a date or an amount.
    pattern: '(?:^|[^\d.¥￥/-])(1\d{3})(?:$|[^\d元/-])'

# The back end takes the customer from the Skillbus-User header, so no model can ask for another's order.
tools:
  - name: get_order
    description: Get an order's items, total and status. Use it before you say or change anything about that order.
    parameters:
      type: object
      properties:
        order_id: {type: string, pattern: '^\d+$'}
      required: [order_id]
    grounded: [order_id]
    http: {method: GET, url: "${SHOP_URL}/orders/{order_id}"}

fallback:
  reply:
    en: Sorry, that isn't something I can help with. I can track a parcel, look up an order, refund it, or advise on our products.
    zh: 抱歉，这个问题我帮不上忙。我可以查快递、查订单、办理退款，或为您推荐商品。

handoff:
  reply:
    en: I'm passing this to a colleague, who will answer you here.
    zh: 已为您转接人工客服，同事会在这里回复您。
