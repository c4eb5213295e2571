# A case's own `leaf` wins, even inside the document's `mid`.
subgraphs:
  mid:
    state: &state {fields: {who: {type: string, default: ""}}}
    entry: inner
    nodes: {inner: {subgraph: leaf}}
    edges: [{from: inner, to: END}]
  leaf:
    state: *state
    entry: say
    nodes: {say: {update: {who: document}}}
    edges: [{from: say, to: END}]
cases:
  - &shared
    name: shared
    state: *state
    entry: outer
    nodes: {outer: {subgraph: mid}}
    edges: [{from: outer, to: END}]
  - <<: *shared
    name: shadowing
    subgraphs:
      leaf:
        state: *state
        entry: say
        nodes: {say: {update: {who: case}}}
        edges: [{from: say, to: END}]
