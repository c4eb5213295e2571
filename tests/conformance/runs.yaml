# The programs of the kit. Each `state` or `error` follows from the rules of docs/ir.md.
#
# `node` is short for a graph of that one node, and `chain` for nodes in a row. `fields` gives each
# field's default, and it then has the type `any`; or with `type`, its whole declaration.

arithmetic:
  fields: {a: 7, b: -2, f: 7.5, t: true, r: null}
  node: {set: {r: "[a + b, a - b, a * b, a / b, a // b, a % b, -a, f // b, f % b, t + t, a + f, 6 / 3]"}}
  state: {r: [5, 9, -14, -3.5, -4, -1, -7, -4.0, -0.5, 2, 14.5, 2.0]}
floored_float_division:
  fields: {a: 1, b: 0.1, r: null}
  node: {set: {r: "[a // b, a / b]"}}
  state: {r: [9.0, 10.0]}
large_integers:
  fields: {a: 9007199254740992, f: 9007199254740992.0, r: null}
  node: {set: {r: "[a == f, a + 1 == f, a + 1 > f, a + 1 + 0.0 == f, (a * a + 1) % 10]"}}
  state: {r: [true, false, true, true, 5]}
comparisons:
  fields: {a: 1, t: true, l: [1, 2], m: {x: 1, y: 2}, s: "\uFF5E", r: null}
  node:
    set:
      r: >-
        [a == t, a != 1.0, a < 2, a <= 0, l > [1], l >= [1, 3], m == {'y': 2, 'x': 1}, s < '😀',
        2 in l, 'x' not in m, 'b' in 'abc']
  state: {r: [true, false, true, false, true, false, true, true, true, false, true]}
nan_equals_nothing:
  fields: {big: 1.0e+308, r: null}
  chain: [{set: {big: big * 10 - big * 10}}, {set: {r: "[big == big, [big] == [big], big in [big], [big] != [big]]", big: "0"}}]
  state: {big: 0, r: [false, false, false, true]}
logic:
  fields: {z: 0, e: [], s: x, r: null}
  node: {set: {r: "[z or s, e and 1 / z, s and z, not e, not s]"}}
  state: {r: [x, [], 0, true, false]}
sequences:
  fields: {s: "a😀b", l: [1], m: {k: v}, r: null}
  node: {set: {r: "[len(s), s[1], s[-1], l + l, l * 2, s * 0, m['k'], len(m), {s: l}]"}}
  state: {r: [3, "😀", b, [1, 1], [1, 1], "", v, 1, {"a😀b": [1]}]}
optional_key:
  types: {Person: {fields: {name: "string?"}}}
  fields: {p: {type: Person, default: {}}, r: 1}
  node: {set: {r: p.name}}
  state: {r: null}
division_by_zero: {fields: {z: 0}, node: {set: {z: 1 // z}}, error: node_exception}
boolean_index: {fields: {l: [1, 2], t: true}, node: {set: {t: "l[t]"}}, error: node_exception}
missing_key: {fields: {m: {}}, node: {set: {m: m.k}}, error: node_exception}
unordered_kinds: {fields: {a: 1, s: x}, node: {set: {a: a < s}}, error: node_exception}

reducers:
  fields:
    a: {type: list, default: [1], reducer: append}
    c: {type: list, default: [1], reducer: concat_flatten}
    m: {type: dict, default: {x: 1, y: 1}, reducer: merge}
    ma: {type: dict, default: {x: 1}, reducer: merge_all}
    b: {type: list, default: [1, 2], reducer: {bounded_append: {max_len: 2}}}
    d: {type: list, default: [1], reducer: dedupe_append}
    k: {type: list, default: [{id: 1, v: a}], reducer: {merge_by_key: {key: id}}}
    w: 1
  node:
    update: {a: [2], c: [[2], [3]], m: {y: 2}, ma: [{x: 2}, {x: 3}], b: [3], d: [1.0, true, 2, 2], k: [{id: 2}, {id: 1, v: b}], w: 2}
  state: {a: [1, 2], c: [1, 2, 3], m: {x: 1, y: 2}, ma: {x: 3}, b: [2, 3], d: [1, 2], k: [{id: 1, v: b}, {id: 2}], w: 2}
updates_add_up:
  fields: {a: {type: list, default: [], reducer: append}, n: 1}
  node: {update: {a: [0], n: 5}, set: {a: "[n]", n: n + 1}}
  state: {a: [0, 1], n: 2}
wrong_kind_of_update:
  fields: {a: {type: list, default: [], reducer: append}, n: 1}
  node: {set: {a: n}}
  error: reducer_error
boolean_is_no_int:
  fields: {n: {type: int, default: 0}, t: true}
  node: {set: {n: t}}
  error: state_validation_error
input_is_not_reduced:
  fields: {a: {type: list, default: [1], reducer: append}}
  node: {noop: true}
  input: {a: [2]}
  state: {a: [2]}
required_input: {fields: {n: {type: int}}, node: {noop: true}, error: state_validation_error}
enum_and_record:
  types: {Size: {enum: [s, l]}, Box: {fields: {size: Size, inner: "Box?"}}}
  fields: {box: {type: "Box?", default: null}}
  node: {noop: true}
  input: {box: {size: s, inner: {size: l}}}
  state: {box: {size: s, inner: {size: l}}}
undeclared_key:
  types: {Box: {fields: {size: int}}}
  fields: {box: {type: "Box?", default: null}}
  node: {noop: true}
  input: {box: {size: 1, colour: red}}
  error: state_validation_error

loop:
  fields: {n: 0}
  node: {set: {n: n + 1}}
  edges: [{from: n0, condition: {if: n < 3, then: n0, else: END}}]
  state: {n: 3}
trap:
  fields: {n: 2}
  node: {noop: true}
  edges: [{from: n0, condition: {switch: n, cases: {1: END}}}]
  error: routing_error
failing_edge:
  fields: {n: 0}
  node: {noop: true}
  edges: [{from: n0, condition: {if: 1 / n, then: END, else: END}}]
  error: edge_exception
endless_loop: {fields: {n: 0}, node: {noop: true}, edges: [{from: n0, to: n0}], error: step_limit}
subgraph:
  inner: &invert {fields: {x: 0}, node: {set: {x: 12 // x}}}
  fields: {n: 3, r: 0}
  node: {subgraph: inner, inputs: {x: n}, outputs: {r: x}}
  state: {r: 4}
fan_out:
  inner: *invert
  fields: {items: [3, 0, 4], r: [], errors: [], count: 0}
  node:
    fan_out: {<<: &each {subgraph: inner, items_field: items, item_field: x, collect_field: x, target_field: r},
              error_policy: collect, errors_field: errors, count_field: count}
  state: {r: [4, 3], errors: [{fan_out_index: "1", category: node_exception}], count: 3}
failing_instance: {inner: *invert, fields: {items: [3, 0], r: []}, node: {fan_out: *each}, error: node_exception}
empty_fan_out: {inner: *invert, fields: {items: [], r: []}, node: {fan_out: *each}, error: node_exception}
fork:
  inner: *invert
  fields: {n: 6, r: 0, log: {type: list, default: [], reducer: append}}
  node:
    parallel_branches:
      branches:
        slow: {call: {sleep_ms: 5, update: {log: [slow]}}}
        skipped: {call: {update: {log: [skipped]}}, when: {if: n < 0}}
        graph: {subgraph: inner, inputs: {x: n}, outputs: {r: x}}
        fast: {call: {update: {log: [fast]}}}
  state: {r: 2, log: [slow, fast]}
failing_branch:
  fields: {n: 0}
  node: {parallel_branches: {branches: {b: {call: {raises: boom}}}}}
  error: parallel_branches_branch_failed
suspension:
  fields: {n: 0}
  chain: [{update: {n: 1}}, {suspend_with_descriptor: {signal_id: go}}, {update: {n: 2}}]
  signals: [go]
  state: {n: 1}
members_wait:
  inner: {fields: {x: 0}, node: {suspend_with_descriptor: {signal_id: go}}}
  fields: {items: [1, 2], r: []}
  node: {fan_out: {<<: *each, on_suspend: wait}}
  signals: [go, go]
  state: {}

effects_leave_the_state:
  fields: {n: 0}
  node:
    emits_log: {message: hello, level: DEBUG}
    invoke_drain_events_for: {}
    explicit_save_session: true
    middleware: [{type: timing}]
    wrap_with_middleware: [{pre_log: before}]
  state: {}
retry:
  fields: {n: 0}
  node:
    flaky: {fail_count: 2, category: provider_rate_limit, on_success: {n: 1}}
    middleware: [&retry {type: retry, backoff: {type: deterministic, seconds: 0}}]
  state: {n: 1}
retry_runs_out:
  fields: {n: 0}
  node: {flaky: {fail_count: 3, transient: true}, middleware: [*retry]}
  error: node_exception
no_retry_unless_transient:
  fields: {n: 0}
  node: {flaky: {fail_count: 1}, middleware: [*retry]}
  error: node_exception
each_instance_retries:
  inner:
    fields: {x: 0}
    chain:
      - {flaky_by_index: {fail_count_per_idx: 1}, middleware: [*retry]}
      - {flaky_instance_only: {fail_count_per_instance: 2, transient: true}, middleware: [*retry]}
  fields: {items: [5, 6], r: []}
  node: {fan_out: *each}
  state: {r: [5, 6]}
failure_by_index:
  inner: {fields: {x: 0}, node: {flaky_per_index: {always_fail_indices: [0]}}}
  fields: {items: [5, 6], r: []}
  node: {fan_out: {<<: *each, error_policy: collect}}
  state: {r: [6]}
first_invocation_fails:
  fields: {n: 0}
  node: {flaky_resume_aware: {fail_first_invocation_count: 1}}
  error: node_exception
timeout:
  fields: {r: ""}
  node:
    sleep_ms: 60000
    middleware:
      - {type: failure_isolation, event_name: e, degraded_update: {r: late}, catch: [timeout]}
      - {type: timeout, seconds: 0.01}
  state: {r: late}
isolation_sees_a_cause:
  fields: {r: ""}
  node:
    raises: {message: x, cause: {message: y, category: busy}}
    middleware: [{type: failure_isolation, event_name: e, degraded_update: {r: caught}, catch: [busy]}]
  state: {r: caught}
a_carrier_is_no_category:
  fields: {r: ""}
  node:
    raises: boom
    middleware: [{type: failure_isolation, event_name: e, degraded_update: {r: caught}, catch: [node_exception]}]
  error: node_exception
template:
  fields: {s: text, t: true, z: null, f: 1.0, g: 1.0e+16, l: [1, a, {k: false}], r: ""}
  node:
    raises: boom
    middleware:
      - type: failure_isolation
        event_name: e
        degraded_update:
          callable: state_derived
          template: "{{ state.s }} {{ state.t }} {{ state.z }} {{ state.f }} {{ state.g }} {{ state.l }}"
          target_field: r
  state: {r: "text True None 1.0 1e+16 [1, 'a', {'k': False}]"}
mock_middleware:
  fields: {a: 0, b: 0, trace: {type: list, default: [], reducer: append}}
  chain:
    - {raises: never, middleware: [{type: short_circuit, partial_update: {a: 1}}]}
    - {raises: boom, middleware: [{type: error_recovery, partial_update: {b: 2}}]}
    - {update: {trace: [node]}, middleware: [{type: trace_recorder, name: m, pre_marker: in, post_marker: out}]}
  state: {a: 1, b: 2, trace: [in, node, out]}
import_beside_a_node:
  text: |
    fxir 1
    case default
    schema 0
    a:
      wrap fixir.beside config={handler: "mock.raises", with: {message: "boom"}, after: true} uses=[mock.raises] -> a.end
      return
    a.end:
      commit -> .halt
    .halt:
      halt
  error: node_exception

canvas_nodes:
  canvas:
    nodes:
      text: [graphIn, {portName: text}]
      choice: [textParse, {choices: "left,right"}]
      regex: [textParse, {mode: regex, pattern: "(\\d+) m"}]
      json: [textParse, {mode: json_field, json_key: a.b}]
      nothing: [nullSource, {}]
      remark: [note, {}]
      viewers: [imageViewer, textViewer, textScroll, actionLog, metrics, trajectoryViewer, pointCloudViewer]
    wires: [text.value choice.text, text.value regex.text, text.value json.text]
    results: {choice: choice.value, index: choice.index, regex: regex.value, json: json.value, nothing: nothing.value}
  input: {text: "Not left. {\"a\": {\"b\": 7}}\nGo RIGHT for 12 M"}
  state: {choice: right, index: 1, regex: "12", json: "7", nothing: null}
canvas_loop:
  canvas:
    nodes:
      seed: [graphIn, {portName: seed}]
      head: [iterIn, {pairedWith: tail, step_budget: 3, initPorts: [{name: word, persist: true}]}]
      log: [historyLog, {max_entries: 2}]
      tail: [iterOut, {pairedWith: head, ports: [{name: history, required: true}]}]
    wires: [seed.value head.init_word, head.init_word log.entry, log.history tail.history]
    results: {history: tail.final_history}
  input: {seed: go}
  state: {history: "(...1 earlier steps omitted)\nStep 1: go\nStep 2: go"}
canvas_unknown_port:
  canvas: {nodes: {x: [graphIn, {portName: x}]}, wires: [], results: {y: x.value}}
  input: {z: 1}
  error: state_validation_error
