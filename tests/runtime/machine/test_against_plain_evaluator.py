import json

import pytest

from support import build, link
from support.plain_evaluator import evaluate
from support.random_graphs import HANDLERS, random_fixture


def canonical(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


@pytest.mark.parametrize("seed", range(120))
def test_inlining_changes_neither_the_result_nor_the_events(seed):
    fixture = random_fixture(seed)
    expected_state, expected_events = evaluate(fixture)
    flow, events = link(fixture, HANDLERS), []

    assert flow.run().state == expected_state
    assert flow.run(observers=[events.append]).state == expected_state

    kinds = flow.linked.selection.program.places
    completed = [e for e in events if e.phase == "completed" and kinds[e.place].kind != "call"]
    assert canonical(
        (
            list(
                zip(
                    e.namespace[:-1],
                    e.fan_out_index_chain,
                    e.branch_name_chain,
                    e.parent_states,
                    strict=True,
                )
            ),
            e.node_name,
            e.pre_state,
            e.post_state,
        )
        for e in completed
    ) == canonical(expected_events)
    steps = [event.step for event in events if event.phase == "started"]
    assert steps == list(range(len(steps)))


@pytest.mark.parametrize("seed", range(20))
def test_flat_ids_are_distinct(seed):
    ids = build(random_fixture(seed)).select().program.flat_ids
    assert len(set(ids)) == len(ids)
