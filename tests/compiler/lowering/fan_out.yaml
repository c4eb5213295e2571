# The body is a range that ends by exporting what is collected.
subgraphs:
  worker:
    state: {fields: {item: {type: int, default: 0}, square: {type: int, default: 0}}}
    entry: work
    nodes: {work: {set: {square: "item * item"}}}
    edges: [{from: work, to: END}]
state:
  fields:
    items: {type: list<int>, default: [1, 2, 3]}
    squares: {type: list<int>, default: [], reducer: append}
entry: each
nodes:
  each:
    fan_out:
      subgraph: worker
      items_field: items
      item_field: item
      collect_field: square
      target_field: squares
      concurrency: 2
edges: [{from: each, to: END}]
