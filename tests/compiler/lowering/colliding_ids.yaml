# The shallower node keeps the id, although it runs later.
subgraphs:
  inner:
    state: {fields: {}}
    entry: b
    nodes: {b: {noop: true}}
    edges: [{from: b, to: END}]
state: {fields: {}}
entry: a
nodes:
  a: {subgraph: inner}
  a__b: {noop: true}
  last step: {noop: true}
edges: [{from: a, to: a__b}, {from: a__b, to: last step}, {from: last step, to: END}]
