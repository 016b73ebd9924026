# yaml-language-server: $schema=../../schemas/skill.schema.json
version: 0.1.0

# What customers say when they want this skill. Give ten or so, in each of their languages.
triggers:
<<- range .Triggers>>
  - "<<.>>"
<<- end>>

# A direct skill answers from a template, with no model. Remove this to let a model follow SKILL.md.
direct:
  reply:
    en: "<<.English>>"
    zh: "<<.Chinese>>"

# To call a service, list SERVICE_URL under env in agent.yaml, and read {{ result }} in the reply.
# state:
#   order_id: {pattern: '\d{4,}'}
# tools:
#   - name: look_up
#     description: Get an order. Use it when the customer gives its number.
#     parameters: {type: object, properties: {order_id: {type: string}}, required: [order_id]}
#     http: {method: GET, url: "${SERVICE_URL}/orders/{order_id}"}
