subgraphs:
  again:
    state: {fields: {}}
    entry: a
    nodes: {a: {subgraph: again}}
    edges: [{from: a, to: END}]
state: {fields: {}}
entry: a
nodes: {a: {subgraph: again}}
edges: [{from: a, to: END}]
