# yaml-language-server: $schema=../../../../schemas/skill.schema.json
version: 1.0.0
owner: support
triggers:
  - hello
  - hi there
  - good morning
  - thanks
  - thank you, that's all
  - thank you very much
  - many thanks
  - thanks so much
  - thanks, that helps a lot
  - thx
  - 👍
  - ok, great
  - goodbye
  - bye for now
  - what can you do
  - who are you
  - help
  - 你好
  - 在吗
  - 谢谢
  - 太谢谢了
  - 谢谢啦
  - 谢谢您
  - 有人吗
  - 客服在吗
  - 好的，没事了
  - 再见
  - 你能做什么
  - 你是谁

direct:
  reply:
    en: Glad to help. I can track a parcel, look up an order, refund it, or advise on our products.
    zh: 很高兴为您服务。我可以查快递、查订单、办理退款，或为您推荐商品。
