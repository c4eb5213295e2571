"""State that lasts from one run to the next."""

import pytest

from fixir import (
    FixirError,
    MemoryStore,
    Migration,
    RunError,
    SessionRecord,
    Sessions,
    current_session_id,
)
from support import appended, graph, link
from support.crashes import crashed, resumed

ADD = {"set": {"n": "n + 1"}}
COUNTER = graph({"a": ADD}, {"n": 0, "said": "", "log": appended()}, initial_state={"n": 10})


class Broken(MemoryStore):
    broken = True

    def save_session(self, record):
        if self.broken:
            raise OSError("no room")
        super().save_session(record)


def test_the_input_updates_the_session_which_overrides_the_initial_state():
    flow, store = link(COUNTER), MemoryStore()

    def turn(given=None, session="s"):
        return flow.run(given, store=store, session_id=session).state

    assert [turn()["n"], turn()["n"], turn(session="t")["n"]] == [11, 12, 11]
    turn({"said": "hi", "log": [1]})
    assert turn({"said": "bye", "log": [2]}) == {"n": 14, "said": "bye", "log": [1, 2]}
    assert [each.session_id for each in store.sessions()] == ["s", "t"]


def test_only_the_named_fields_last():
    flow, store = link(COUNTER), MemoryStore()
    for said in ({"said": "hi"}, {}):
        state = flow.run(said, session_id="s", sessions=Sessions(store, fields=["n"])).state
    assert (state["said"], store.load_session("s").state, store.runs()) == ("", {"n": 2}, [])
    with pytest.raises(RunError, match="the session keeps `m`"):
        flow.run(session_id="s", sessions=Sessions(store, fields=["m"]))


def test_without_auto_save_only_a_node_saves():
    source = graph({"a": ADD | {"explicit_save_session": True}, "b": ADD}, auto_save=False)
    store = MemoryStore()
    assert link(source).run(store=store, session_id="s").state == {"n": 2}
    assert store.load_session("s").state == {"n": 1}


def test_the_id_is_ambient_for_handlers_and_observers():
    seen = []

    async def observer(event):
        seen.append(current_session_id())

    flow = link(graph({"a": {"handler": "h"}}), {"h": lambda _: seen.append(current_session_id())})
    flow.run(session_id="s", observers=[observer])
    flow.run(session_id="t")
    assert (seen, current_session_id()) == (["s", "s", "s", "t"], None)


def test_a_session_is_migrated_or_refused():
    source, store = graph({"a": ADD}), MemoryStore()
    source["state"]["schema_version"] = "v2"
    flow, old = link(source), SessionRecord("s", {"count": 4}, "v1")
    store.save_session(old)
    for migrations, category in [
        ([], "session_state_migration_missing"),
        ([Migration("v1", "v2", lambda s: s["n"])], "session_state_migration_failed"),
        ([Migration("v1", "v2", lambda s: s)], "session_load_failed"),
    ]:
        with pytest.raises(RunError, match=category):
            flow.run(session_id="s", sessions=Sessions(store, migrations=migrations))
        assert store.load_session("s") == old
    rename = Migration("v1", "v2", lambda s: {"n": s["count"]})
    flow.run(session_id="s", sessions=Sessions(store, migrations=[rename]))
    assert (store.load_session("s").state, store.load_session("s").schema_version) == (
        {"n": 5},
        "v2",
    )
    with pytest.raises(RunError, match="session_state_migration_chain_ambiguous"):
        Sessions(migrations=[rename, rename])


def test_a_resumed_run_remembers_its_session():
    flow = link(graph({"a": ADD, "b": ADD}))
    store = crashed(flow, 1, session_id="s")
    assert store.load_session("s") is None
    resumed(flow, store)
    assert store.load_session("s").state == {"n": 2}


def test_a_failed_save_keeps_the_result_and_a_resume_makes_up_for_it():
    flow, store = link(graph({"a": ADD})), Broken()
    with pytest.raises(RunError, match=r"session_save_failed.*no room") as raised:
        flow.run(store=store, session_id="s", run_id="r")
    assert raised.value.recoverable_state == {"n": 1}
    store.broken = False
    assert resumed(flow, store) == (store.load_session("s").state, [])


def test_a_suspension_saves_the_session_or_does_not_happen():
    flow = link(graph({"a": ADD, "gate": {"suspend_with_descriptor": {"signal_id": "go"}}}))
    store = Broken()
    with pytest.raises(RunError, match="suspension_persistence_failed"):
        flow.run(store=store, session_id="s", run_id="r")
    assert store.summary("r").status == "failed"
    store.broken = False
    assert flow.resume("r", store=store).outcome == "suspended"
    assert store.load_session("s").state == {"n": 1}


@pytest.mark.parametrize(
    "settings", [{"auto_save": "no"}, {"session_state": 3}, {"session_migrations": [1]}]
)
def test_malformed_settings_are_refused(settings):
    store = MemoryStore()
    store.save_session(SessionRecord("s", {}, "older"))
    with pytest.raises(FixirError, match=next(iter(settings))):
        link(graph({"a": ADD}, **settings)).run(store=store, session_id="s")
