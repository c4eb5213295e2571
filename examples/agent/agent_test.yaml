# These need no model, no handlers and no waiting: fixir test examples/agent/agent_test.yaml

test: agent.yaml
initial_state: {messages: [{role: user, content: A-1042 is lost. I want my money back.}]}
mocks:
  find_order: {returns: {reply: {role: tool, tool_call_id: a, content: lost}}}
  refund: {returns: {reply: {role: tool, tool_call_id: b, content: refunded}}}
  ask: {suspends: approval}
cases:
  - name: a refund is paid once it is approved
    mocks:
      think:
        - returns:
            calls:
              - {id: a, name: find_order, arguments: {order: A-1042}}
              - &refund {id: b, name: refund, arguments: {order: A-1042, amount: 250}}
        - returns: {calls: [], answer: It is on its way back.}
    signals: [{approved: true}]
    expected:
      final_state_includes: {answer: It is on its way back.}
  - name: a refund that is declined is not paid
    mocks:
      think: [{returns: {calls: [*refund]}}, {returns: {calls: [], answer: Sorry.}}]
      refund: []
    signals: [{approved: false}]
    expected:
      final_state_includes: {answer: Sorry.}
  - name: a model that hangs is asked again
    mocks:
      think: [{sleep_ms: 3600000}, {returns: {answer: Hello.}}]
    expected:
      final_state_includes: {answer: Hello.}
