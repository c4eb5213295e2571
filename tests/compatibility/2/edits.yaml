subgraphs:
  inner:
    state: {fields: {log: {type: list, default: [], reducer: append}}}
    entry: say
    nodes: {say: {update: {log: [bye]}}}
    edges: [{from: say, to: END}]
state:
  fields:
    log: {type: list, default: []}
    notes: {type: dict, default: {}}
entry: edit
nodes:
  edit: {handler: edit}
  both:
    parallel_branches:
      branches:
        talk: {subgraph: inner, inputs: {log: log}, outputs: {log: log}}
        late: {call: {handler: late}}
edges: [{from: edit, to: both}, {from: both, to: END}]
