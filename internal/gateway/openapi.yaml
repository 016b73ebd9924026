openapi: 3.1.0
info:
  title: skillbus
  version: "1"
  description: >-
    Chat with agents, and take conversations over from them. A credential is the admin key, a key for one agent's chat,
    or a token for one user. Routes tagged admin take only the admin key. Percent-encode each name in a path.
security: [{bearer: []}]
paths:
  /v1/agents/{agent}/users/{user}/turns:
    parameters: [$ref: "#/components/parameters/agent", $ref: "#/components/parameters/user"]
    post:
      operationId: sendTurn
      tags: [chat]
      summary: Send a turn, and wait for its reply
      description: >-
        A turn that ran and failed is a 200 whose reply has the status error. A turn goes on if the client leaves, and
        the same id gets the same reply. With `"stream": true` or `Accept: text/event-stream`, the events are `turn`
        (its id and session), any number of `delta`, and then `reply` or `error`.
      parameters: [$ref: "#/components/parameters/idempotencyKey", {name: traceparent, in: header, schema: {type: string}}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}}
      responses:
        "200":
          description: The reply.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Reply"}}
            text/event-stream: {schema: {anyOf: [$ref: "#/components/schemas/Delta", $ref: "#/components/schemas/Reply"]}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/users/{user}/replies:
    parameters: [$ref: "#/components/parameters/agent", $ref: "#/components/parameters/user"]
    get:
      operationId: followReplies
      tags: [chat]
      summary: Follow a user's replies, an operator's messages among them
      description: The events are `open`, and then a `reply` for each. The stream starts now, unless it is told where.
      parameters:
        - {name: session, in: query, schema: {type: string}, description: Only this session's.}
        - {name: after, in: query, schema: {type: integer}, description: "An event's id, or 0 for all replies."}
        - {name: Last-Event-ID, in: header, schema: {type: integer}}
        - {name: access_token, in: query, schema: {type: string}, description: "A user's token, for EventSource."}
      responses:
        "200": {description: The replies., content: {text/event-stream: {schema: {$ref: "#/components/schemas/Reply"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/users/{user}/tokens:
    parameters: [$ref: "#/components/parameters/agent", $ref: "#/components/parameters/user"]
    post:
      operationId: issueToken
      tags: [chat]
      summary: Issue a token for this user's browser
      requestBody:
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {seconds: {type: integer, minimum: 1, maximum: 86400, default: 900}}}
      responses:
        "200":
          description: The token.
          content:
            application/json:
              schema:
                type: object
                required: [token, expires]
                properties: {token: {type: string}, expires: {type: string, format: date-time}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/users/{user}/sessions/{session}:
    parameters: [$ref: "#/components/parameters/agent", $ref: "#/components/parameters/user", $ref: "#/components/parameters/session"]
    get:
      operationId: getTranscript
      tags: [chat]
      summary: Read a session's last turns
      parameters: [$ref: "#/components/parameters/limit", $ref: "#/components/parameters/before"]
      responses:
        "200": {description: "A page, the oldest turn first.", content: {application/json: {schema: {$ref: "#/components/schemas/Transcript"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/users/{user}/sessions/{session}/turns/{id}:
    parameters: &turn
      - $ref: "#/components/parameters/agent"
      - $ref: "#/components/parameters/user"
      - $ref: "#/components/parameters/session"
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getReply
      tags: [chat]
      summary: Read the reply to one of a session's last 1,000 turns
      responses:
        "200": {description: The reply., content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/users/{user}/sessions/{session}/turns/{id}/feedback:
    parameters: *turn
    post:
      operationId: rateTurn
      tags: [chat]
      summary: Give a reply a thumb up or down
      description: A later rating replaces an earlier one.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}}
      responses:
        "200": {description: What was stored., content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/users/{user}:
    parameters: [$ref: "#/components/parameters/agent", $ref: "#/components/parameters/user"]
    delete:
      operationId: forgetUser
      tags: [admin]
      summary: Erase a user from every stream, store and table
      description: It takes a few seconds, and is safe to repeat. After an error, send it again.
      responses:
        "200":
          description: The receipt.
          content:
            application/json:
              schema:
                type: object
                required: [agent, user, time, records, rows]
                properties:
                  agent: {type: string}
                  user: {type: string}
                  time: {type: string, format: date-time}
                  records: {type: object, additionalProperties: {type: integer}, description: By stream or store.}
                  rows: {type: [object, "null"], additionalProperties: {type: integer}, description: By table; null if there is no ClickHouse.}
        default: {$ref: "#/components/responses/Failure"}
  /v1/chat/completions:
    post:
      operationId: createChatCompletion
      tags: [openai]
      summary: Talk to an agent as if it were a model
      description: OpenAI's request and response. Other fields, and system and tool messages, are ignored.
      parameters: [$ref: "#/components/parameters/idempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [model, messages]
              properties:
                model: {type: string, description: The agent.}
                messages: {type: array, minItems: 1, items: {type: object, required: [role], properties: {role: {type: string}, content: {type: [string, array, "null"]}}}}
                user: {type: string, description: Who the agent and its tools are talking to.}
                metadata: {type: object}
                stream: {type: boolean}
                stream_options: {type: object, properties: {include_usage: {type: boolean}}}
      responses:
        "200":
          description: A chat completion, or its chunks. The field `skillbus` holds the reply and the user's name.
          content:
            application/json:
              schema:
                type: object
                required: [id, object, created, model, choices, usage]
                properties: {choices: {type: array, minItems: 1, maxItems: 1}, skillbus: {type: object}}
            text/event-stream: {}
        default: {$ref: "#/components/responses/Failure"}
  /v1/models:
    get:
      operationId: listModels
      tags: [openai]
      summary: List the agents that the caller may talk to
      responses:
        "200":
          description: The agents.
          content: {application/json: {schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Model"}}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/models/{agent}:
    parameters: [$ref: "#/components/parameters/agent"]
    get:
      operationId: getModel
      tags: [openai]
      summary: Look up one agent
      responses:
        "200": {description: The agent., content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents:
    get:
      operationId: listAgents
      tags: [admin]
      summary: List the agents, and the release that each runs
      responses:
        "200":
          description: The agents.
          content:
            application/json:
              schema:
                type: object
                required: [agents]
                properties: {agents: {type: array, items: {type: object, required: [name, release], properties: {name: {type: string}, release: {type: string}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/releases:
    parameters: [{$ref: "#/components/parameters/agent"}]
    get:
      operationId: getReleases
      tags: [admin]
      summary: Show what an agent runs, what the guard sees, and who changed what
      responses:
        "200":
          description: The same as "skillbus status --json".
          content: {application/json: {schema: {$ref: "#/components/schemas/ReleaseStatus"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/releases/rollback:
    parameters: [{$ref: "#/components/parameters/agent"}]
    post:
      operationId: rollBack
      tags: [admin]
      summary: Take back the canary, or else the stable release
      description: A turn that is sent after the answer gets the restored release. With nothing to go back to, the answer is 409.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                from: {type: string, description: "The release that is to go. If another would, the answer is 409, so a request with it is safe to repeat."}
                to: {type: string, description: An earlier release to go back to.}
                knowledge: {type: boolean, description: "Take back the last change to the knowledge, and nothing else."}
                by: {type: string, default: admin, description: For the history.}
                reason: {type: string}
      responses:
        "200":
          description: The change.
          content: {application/json: {schema: {$ref: "#/components/schemas/ReleaseChange"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/cases:
    get:
      operationId: listCases
      tags: [admin]
      summary: List the sessions that wait for a person, the oldest first
      parameters: [{name: agent, in: query, schema: {type: string}}]
      responses:
        "200":
          description: The inbox.
          content: {application/json: {schema: {type: object, required: [cases], properties: {cases: {type: array, items: {$ref: "#/components/schemas/InboxEntry"}}}}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/agents/{agent}/users/{user}/sessions/{session}/desk:
    parameters: [$ref: "#/components/parameters/agent", $ref: "#/components/parameters/user", $ref: "#/components/parameters/session"]
    get:
      operationId: getDesk
      tags: [admin]
      summary: Read a session as an operator, with its case, state and calls
      parameters: [$ref: "#/components/parameters/limit", $ref: "#/components/parameters/before"]
      responses:
        "200": &desk
          description: The session as it is now.
          content:
            application/json:
              schema:
                allOf: [$ref: "#/components/schemas/Transcript"]
                required: [agent, user, case]
                properties:
                  case: {anyOf: [$ref: "#/components/schemas/Case", {type: "null"}], description: Null while the bot has the session.}
                  skill: {type: string}
                  state: {type: object, additionalProperties: {type: object, required: [value, at]}}
                  unknown: {type: array, items: {$ref: "#/components/schemas/Call"}, description: The calls to settle.}
                  late: {type: array, items: {$ref: "#/components/schemas/Call"}, description: What their tools have answered since.}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: actAtDesk
      tags: [admin]
      summary: Take over, answer, settle unknown calls, or hand back
      description: The action takes its place among the customer's turns, and is done wholly or refused with 409.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DeskAction"}}}}
      responses:
        "200": *desk
        default: {$ref: "#/components/responses/Failure"}
webhooks:
  notice:
    post:
      summary: Something needs a person
      description: Signed as Standard Webhooks says, and sent until it gets a 2xx.
      security: []
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [id, type, timestamp, agent, data]
              properties:
                id: {type: string}
                type: {type: string, examples: [handoff.opened]}
                timestamp: {type: string, format: date-time}
                agent: {type: string}
                data: {type: object, description: "For handoff.*, an InboxEntry."}
      responses: {2XX: {description: Taken.}}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  parameters:
    agent: {name: agent, in: path, required: true, schema: {type: string}}
    user: {name: user, in: path, required: true, schema: {type: string, maxLength: 256}}
    session: {name: session, in: path, required: true, schema: {type: string}, description: A turn that names none is in "default".}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    before: {name: before, in: query, schema: {type: string}, description: From the later page.}
    idempotencyKey: {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 128}, description: The id of a turn that has none.}
  responses:
    Failure:
      description: "400 bad input, 401 no credential, 403 the wrong one, 404, 409, 410 the user was forgotten, 413 too large, 429 too fast, 503 no broker, 504 no reply yet."
      content:
        application/json:
          schema:
            type: object
            required: [status, text, error]
            properties:
              id: {type: string}
              session: {type: string}
              status: {const: error}
              text: {type: string, description: Fit to show a customer.}
              error: {type: object, required: [code, message], properties: {code: {type: string}, message: {type: string}}}
  # The gateway adds Turn, Reply and Delta, from pkg/events/schemas, when it serves this at /v1/openapi.json.
  schemas:
    ReleaseVersion:
      type: object
      required: [release, skills]
      properties: {release: {type: string}, skills: {type: string}, knowledge: {type: string}}
    ReleaseStatus:
      type: object
      required: [agent, stable, versions, earlier, history]
      properties:
        agent: {type: string}
        stable: {$ref: "#/components/schemas/ReleaseVersion"}
        versions: {type: object, additionalProperties: {type: string}, description: The stable release's skills.}
        rollout:
          type: object
          required: [id, canary, share, since, rules]
          properties:
            id: {type: integer}
            canary: {$ref: "#/components/schemas/ReleaseVersion"}
            share: {type: integer, description: The percentage of users who get the canary.}
            since: {type: string, format: date-time}
            rules: {type: object, description: "The rollout key of agent.yaml, with its defaults."}
        guard:
          type: object
          description: Missing if no guard has reported on this step in the last 30 seconds.
          required: [updated, stable, canary, comparisons]
          properties:
            updated: {type: string, format: date-time}
            stable: {type: object, properties: {users: {type: integer}, turns: {type: integer}}}
            canary: {type: object, properties: {users: {type: integer}, turns: {type: integer}}}
            waiting: {type: string, description: What speaks against the next step.}
            comparisons: {type: array, items: {$ref: "#/components/schemas/Comparison"}}
        earlier: {type: array, items: {$ref: "#/components/schemas/ReleaseVersion"}}
        history: {type: array, items: {$ref: "#/components/schemas/ReleaseChange"}, description: The latest first.}
    ReleaseChange:
      type: object
      required: [number, time, by, action, to, share]
      properties:
        number: {type: integer}
        time: {type: string, format: date-time}
        by: {type: string}
        action: {enum: [published, rolled_back, knowledge_published, knowledge_rolled_back, rollout_started, rollout_stepped, rollout_finished, rollout_ended]}
        from: {type: string}
        to: {type: string}
        share: {type: integer, description: The percentage of users who get the release in "to".}
        skills: {type: array, items: {type: string}, description: "The first few skills, or other files, that differ."}
        more: {type: integer}
        reason: {type: string}
        evidence: {$ref: "#/components/schemas/Comparison"}
    Comparison:
      type: object
      required: [metric, stable, canary, unit, users, evidence]
      properties:
        metric: {enum: [failures, failed_calls, feedback, handoffs, latency, tokens, selection]}
        skill: {type: string, description: Whose selection it is.}
        segment: {type: string, examples: [language=zh, length=long, source=get_order, skill=refund]}
        stable: {type: number}
        canary: {type: number}
        unit: {enum: ["%", ms, tokens]}
        users: {type: integer, description: Those of the canary.}
        evidence: {type: number, description: "From 1, the guard rolls back at its next look."}
    Transcript:
      type: object
      required: [session, turns]
      properties:
        session: {type: string}
        before: {type: string, description: Fetches the page before. It is absent on the first.}
        turns:
          type: array
          items:
            type: object
            required: [id, time, reply]
            properties:
              id: {type: string}
              time: {type: string, format: date-time}
              text: {type: string, description: "The customer's, and absent beside an operator's message."}
              confirm: {type: object}
              history: {type: array}
              reply: {type: object, description: "A Reply. At the desk, an action that sent nothing has one with no text."}
              calls: {type: array, items: {$ref: "#/components/schemas/Call"}, description: Only at the desk.}
              desk: {$ref: "#/components/schemas/DeskAction"}
    Feedback:
      type: object
      required: [rating]
      properties: {rating: {enum: [up, down]}, comment: {type: string, maxLength: 2000}}
    Model:
      type: object
      required: [id, object, created, owned_by]
      properties: {id: {type: string}, object: {const: model}, created: {type: integer}, owned_by: {type: string}}
    Call:
      type: object
      required: [key, tool, arguments, status]
      properties: {key: {type: string}, skill: {type: string}, tool: {type: string}, arguments: {}, status: {type: string}, result: {}, error: {type: string}}
    Case:
      type: object
      required: [id, reason, opened]
      properties: {id: {type: string}, reason: {type: string}, skill: {type: string}, opened: {type: string, format: date-time}, operator: {type: string}}
    InboxEntry:
      allOf: [$ref: "#/components/schemas/Case"]
      required: [agent, user, session, event, updated, unknown]
      properties:
        agent: {type: string}
        user: {type: string}
        session: {type: string}
        event: {enum: [handoff.opened, handoff.message, handoff.worked, handoff.closed]}
        text: {type: string, description: The start of the latest message.}
        updated: {type: string, format: date-time}
        unknown: {type: integer, description: How many calls wait to be settled.}
    DeskAction:
      type: object
      additionalProperties: false
      properties:
        id: {type: string, description: Makes a resend safe.}
        operator: {type: string, description: The name that the customer sees.}
        take_over: {type: boolean, description: Opens a case if there is none.}
        text: {type: string, description: Goes to the customer.}
        settle: {type: array, items: {type: object, required: [key, done], properties: {key: {type: string}, done: {type: boolean}}}}
        hand_back: {type: boolean, description: Closes the case. Every unknown call must be settled.}
