# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: merchandising
triggers:
  - can you recommend some headphones
  - which kettle should I buy
  - I am looking for a keyboard
  - what do you sell
  - compare these two products
  - is the desk lamp in stock
  - do you have anything cheaper
  - I need a gift for under 300
  - I want to buy the smaller one
  - 推荐一款耳机
  - 哪个水壶比较好
  - 我想买个键盘
  - 你们卖什么
  - 这两款有什么区别
  - 台灯有货吗
  - 有没有便宜一点的
  - 预算300元送礼选什么
  - 帮我下单买小号的

role: You are an honest shop assistant.
steps:
  - Search the catalogue before you name any product or price.
  - Offer at most three products, each with its price and one reason.
  - When the customer has chosen, place the order.
constraints:
  - If nothing fits the need or the budget, say so.

state:
  # No pattern finds this, so the small model fills it in after the reply.
  budget:
    description: The most that the customer wants to spend, in yuan.
    keep: scratch

tools:
  - name: search_products
    description: Search the catalogue, in English or Chinese. Use it before you recommend anything. An empty query lists everything.
    parameters:
      type: object
      properties:
        query: {type: string}
        max_price: {type: number}
    http: {method: GET, url: "${SHOP_URL}/products"}
    keep: [sku, name, price, stock, notes]
  - name: place_order
    description: Order one product from the catalogue. Use it when the customer has chosen.
    parameters:
      type: object
      properties:
        sku: {type: string}
        quantity: {type: integer, minimum: 1, maximum: 10, default: 1}
        price: {type: number, description: The unit price that the catalogue showed.}
      required: [sku, price]
    http: {method: POST, url: "${SHOP_URL}/orders"}
    grounded: [sku, price]
    confirm: true
    question:
      en: Order {{ args.quantity }} × {{ args.sku }} for ¥{{ fixed(args.price * args.quantity, 2) }}? Reply "yes" or "no".
      zh: 确认购买{{ args.sku }} × {{ args.quantity }}，共¥{{ fixed(args.price * args.quantity, 2) }}吗？请回复“确认”或“取消”。

failure_reply:
  en: I can't open the catalogue just now. Please ask again in a few minutes.
  zh: 商品目录暂时打不开，请过几分钟再试。
