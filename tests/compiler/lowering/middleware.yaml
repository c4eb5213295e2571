# The first layer is the outermost range. A mock is a call like any other.
state: {fields: {n: {type: int, default: 0}}}
entry: fetch
nodes:
  fetch:
    flaky: {fail_count: 1, success_update: {n: 1}}
    middleware:
      - {handler: audit}
      - {type: retry, max_attempts: 2, on_retry: {handler: warn}}
edges: [{from: fetch, to: END}]
