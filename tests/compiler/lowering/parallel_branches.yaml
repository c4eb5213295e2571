# The branches tile the range of the fork. One that is a call has no frame of its own.
subgraphs:
  search:
    state: {fields: {found: {type: int, default: 0}}}
    entry: look
    nodes: {look: {handler: look}}
    edges: [{from: look, to: END}]
state: {fields: {hits: {type: int, default: 0}, online: {type: bool, default: true}}}
entry: both
nodes:
  both:
    parallel_branches:
      branches:
        web: {subgraph: search, outputs: {hits: found}, when: {if: online}}
        note: {call: {update: {online: false}}}
edges: [{from: both, to: END}]
