# Runs one tool call, and words its result as a message for the model.

types:
  Tool: {enum: [find_order, refund]}
  Call: {fields: {id: string, name: Tool, arguments: dict}}
subgraphs:
  use:
    state:
      fields:
        call: {type: Call}
        approved: {type: bool, default: false}
        reply: {type: dict, default: {}}
    entry: choose
    nodes:
      choose: {noop: true}
      find_order: {handler: find_order}
      ask: {handler: ask}
      refund: {handler: refund}
      decline:
        set: {reply: "{'role': 'tool', 'tool_call_id': call.id, 'content': 'Declined.'}"}
    edges:
      - {from: choose, condition: {switch: call.name, cases: {find_order: find_order, refund: ask}}}
      - {from: ask, condition: {if: approved, then: refund, else: decline}}
      - {from: find_order, to: END}
      - {from: refund, to: END}
      - {from: decline, to: END}
