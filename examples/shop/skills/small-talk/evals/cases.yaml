# These cases are model-written.
positive:
  - hello there!
  - good evening
  - thanks a lot
  - ok, bye
  - what can you help me with
  - 你好呀
  - 请问有人在吗
  - 好的，谢谢你
  - 你都能做些什么
  - {say: "hi, who are you?", calls: [], reply: track a parcel}

negative:
  - {say: "hello, where is my parcel", skill: logistics}
  - {say: "thanks, but I want a refund", skill: refund}
  - {say: help me choose some headphones, skill: product-advice}
  - {say: 你好，帮我查一下物流, skill: logistics}
  - {say: 在吗，我想退款, skill: refund}

edge:
  - {name: shouting, say: HELLO!!!, reply: Glad to help}
  - {name: full-width letters, say: ｈｅｌｌｏ, reply: Glad to help}
  - {name: full-width punctuation, say: 谢谢！！, reply: 很高兴为您服务}
  - name: the client's locale chooses the language
    say: hello
    metadata: {locale: zh-CN}
    reply: 很高兴为您服务
  - name: thanks after an order repeats none of it
    tools:
      track_parcel: {result: {status: packing, arrives: 2026-01-18}}
    turns:
      - {say: where is order 1003, skill: logistics}
      - {say: "great, thank you", skill: small-talk, calls: [], unrelated: ["1003", packed]}
