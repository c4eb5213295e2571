# Several refunds at once. Each large one waits for its own approval, while the others go on.

types:
  Claim: {fields: {order: string, amount: int}}
subgraphs:
  settle:
    state:
      fields:
        claim: {type: Claim}
        approved: {type: bool, default: false}
        outcome: {type: string, default: ""}
    entry: review
    nodes:
      review: {set: {approved: claim.amount <= 100}}
      ask: {handler: ask_about_claim}
      pay: {set: {outcome: "claim.order + ' paid'"}}
      decline: {set: {outcome: "claim.order + ' declined'"}}
    edges:
      - {from: review, condition: {if: approved, then: pay, else: ask}}
      - {from: ask, condition: {if: approved, then: pay, else: decline}}
      - {from: pay, to: END}
      - {from: decline, to: END}
state:
  fields:
    claims: {type: list<Claim>}
    outcomes: {type: list<string>, default: []}
initial_state:
  claims: [{order: A-1, amount: 250}, {order: A-2, amount: 20}, {order: A-3, amount: 900}]
entry: each
nodes:
  each:
    fan_out:
      subgraph: settle
      items_field: claims
      item_field: claim
      collect_field: outcome
      target_field: outcomes
      on_suspend: wait
edges: [{from: each, to: END}]
