# A refund: small ones are paid at once, and large ones wait for a person's approval.

state:
  fields:
    order: {type: string, required: true}
    amount: {type: int, required: true}
    approved: {type: bool, default: false}
    log: {type: list<string>, default: [], reducer: append}
initial_state: {order: A-1042, amount: 250}
entry: review
nodes:
  review: {handler: review, with: {limit: 100}}
  ask: {handler: ask}
  pay: {handler: pay}
  decline: {update: {log: [declined]}}
edges:
  - {from: review, condition: {if: approved, then: pay, else: ask}}
  # The run stops at `ask`. This edge is followed once the signal has set `approved`.
  - {from: ask, condition: {if: approved, then: pay, else: decline}}
  - {from: pay, to: END}
  - {from: decline, to: END}
