# A case that fails as it expects to is kept, with no program.
cases:
  - name: dangling
    graph:
      state: {fields: {}}
      entry: a
      nodes: {a: {noop: true}}
      edges: [{from: a, to: nowhere}]
    expected_compile_error: dangling_edge
