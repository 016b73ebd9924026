# yaml-language-server: $schema=schemas/agent.schema.json
name: "<<.Name>>"

# Rules for every skill. They are in every prompt, so keep them short.
instructions: >
  You are a support agent. Answer briefly, in the customer's language.
  State only what a tool or a passage told you.

# The environment variables that tools may read as ${NAME}.
env: []

# The answer to a message that no skill is for.
fallback:
  reply:
    en: Sorry, that isn't something I can help with.
    zh: 抱歉，这个问题我帮不上忙。
