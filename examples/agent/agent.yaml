# A support agent. The model may call tools, and a refund waits for a person's approval.

imports: {tools: tools.yaml}
types:
  Message:
    fields: {role: Role, content: string, tool_calls: "list<tools.Call>?", tool_call_id: "string?"}
  Role: {enum: [user, assistant, tool]}
state:
  fields:
    messages: {type: list<Message>, reducer: append}
    calls: {type: list<tools.Call>, default: []}
    answer: {type: string, default: ""}
entry: think
nodes:
  think:
    calls_llm:
      messages: [{role: system, content: You help the customers of a shop. Be brief.}]
      messages_from: messages
      tools:
        - name: find_order
          description: Look up what an order cost, and where it is.
          parameters: {type: object, properties: {order: {type: string}}, required: [order]}
        - name: refund
          description: Pay back an amount for an order.
          parameters:
            type: object
            properties: {order: {type: string}, amount: {type: number}}
            required: [order, amount]
      config: {max_tokens: 300}
      stream: true
      appends_reply_to: messages
      stores_tool_calls_in: calls
      stores_response_in: answer
    middleware:
      - {type: retry, max_attempts: 3, backoff: {type: exponential, base_seconds: 0.2}}
      - {type: timeout, seconds: 60}
  act:
    fan_out:
      subgraph: tools.use
      items_field: calls
      item_field: call
      collect_field: reply
      target_field: messages
      on_suspend: wait
edges:
  - {from: think, condition: {if: calls, then: act, else: END}}
  - {from: act, to: think}
