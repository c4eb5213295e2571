# Each use is a copy of the code, and all copies share one schema.
subgraphs:
  double:
    state: {fields: {x: {type: int, default: 1}}}
    entry: step
    nodes: {step: {set: {x: "x * 2"}}}
    edges: [{from: step, to: END}]
state: {fields: {n: {type: int, default: 3}, x: {type: int, default: 0}}}
entry: mapped
nodes:
  mapped: {subgraph: double, inputs: {x: n}, outputs: {n: x}}
  by_name: {subgraph: double}
edges: [{from: mapped, to: by_name}, {from: by_name, to: END}]
