# Code is laid out in run order, whatever the order of the nodes. An edge is its node's commit.
state:
  fields:
    tries: {type: int, default: 0}
    score: {type: float, default: 0.0}
entry: fetch
nodes:
  count: {set: {tries: "tries + 1"}}
  fetch: {handler: fetch_page, with: {timeout: 5}}
edges:
  - {from: fetch, to: count}
  - {from: count, condition: {if: "score < 0.8 and tries < 3", then: fetch, else: END}}
initial_state: {tries: 1}
