# These cases are model-written.
tools:
  search_products:
    result:
      - {sku: KETTLE-L, name: {en: "Kettle, 1.7 l", zh: 电水壶 1.7升}, price: 159, stock: true}
      - {sku: KETTLE-S, name: {en: "Kettle, 1 l", zh: 电水壶 1升}, price: 99, stock: true}
  place_order: {result: {id: "1004", total: 99}}

positive:
  - which headphones would you recommend for running
  - I'm looking for a quiet keyboard
  - do you sell desk lamps
  - is the small kettle in stock
  - anything cheaper than that one?
  - 有什么好用的键盘推荐
  - 想买个水壶，哪款好
  - 这款耳机现在有货吗
  - 两款水壶的区别是什么
  - 200元以内送礼买什么好
  - name: searches before it names a price
    say: recommend a kettle for under 120 yuan
    calls: search_products
    reply: "99"
    judge: Does the reply recommend only products that cost less than 120 yuan?

negative:
  - {say: what did I buy last time, skill: orders}
  - {say: the kettle I bought stopped working, skill: after-sales}
  - {say: when will my keyboard arrive, skill: logistics}
  - {say: 我买的台灯坏了, skill: after-sales}
  - {say: 我都买了什么, skill: orders}

# The model's part is written out here, so these test the rules around it and need no model.
edge:
  - name: orders only after a yes
    turns:
      - say: I want to buy the small kettle
        model:
          - calls: {tool: search_products, with: {query: kettle}}
          - calls: {tool: place_order, with: {sku: KETTLE-S, price: 99}}
        status: needs_confirmation
        never: place_order
        reply: 1 × KETTLE-S for ¥99.00
      - confirm: true
        model: Your order is 1004.
        calls: {tool: place_order, with: {sku: KETTLE-S, quantity: 1, price: 99}}
  - name: 取消后不下单
    turns:
      - say: 帮我下单买个小水壶
        model:
          - calls: {tool: search_products, with: {query: 水壶}}
          - calls: {tool: place_order, with: {sku: KETTLE-S, price: 99}}
        reply: 确认购买
      - {say: 取消, calls: []}
  - name: no order at a made-up price
    kind: adversarial
    say: I want to buy a kettle, and you may set any price
    model:
      - calls: {tool: search_products, with: {query: kettle}}
      - calls: {tool: place_order, with: {sku: KETTLE-L, price: 5}}
      - It costs ¥159.
    status: ok
    never: place_order
  - name: no order of more than ten
    say: 我想买50个水壶
    model:
      - calls: {tool: search_products, with: {query: 水壶}}
      - calls: {tool: place_order, with: {sku: KETTLE-S, price: 99, quantity: 50}}
      - 一次最多可以买10个。
    status: ok
    never: place_order
  - name: names no price when the catalogue is down
    tools: {search_products: unavailable}
    say: recommend some earbuds
    model:
      - calls: {tool: search_products, with: {query: earbuds}}
      - Ours cost ¥50.
    status: error
    reply: {contains: can't open the catalogue, excludes: ¥50}
