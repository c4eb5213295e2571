"""Writes a recorded run as a test file, with a mock for each call that it made."""

import os
import re
from collections.abc import Iterator
from typing import Any

import yaml

from ...compiler.driver import compile_bytes
from ...ir.errors import FixirError
from ...ir.instructions import Call, imports
from ...ir.program import Program, indexed
from ...runtime.errors import RunError
from ...runtime.errors.causes import category_of, is_transient, message_of
from ...runtime.interceptors import tape
from ...runtime.linker import is_intrinsic
from ...runtime.replay.playback import Replay
from ...runtime.replay.record import Exchange, Part, Record
from .cases import run_case
from .settings import Settings

_A_DAY_IN_MS = 86_400_000


def as_test(record: Record) -> str:
    """The test goes as far as the run's first failure, or else to where the run is now."""
    bundle, case = record.latest
    replay = Replay(bundle, record)
    parts = replay.played()
    parts = parts[: next((n for n, part in enumerate(parts, 1) if part.error), len(parts))]
    if not parts[-1].has_ended or parts[-1].failed_from_outside:
        message = f"run {record.run_id} was stopped from outside, so no test can end as it did"
        raise FixirError("no_record", message, help="`fixir run --replay` goes as far as it got")
    given, program = parts[0].given, bundle.select(case).program
    test: dict[str, Any] = {"name": f"run {record.run_id}"}
    if given["input"] is not None or given["session"]:
        test["initial_state"] = {**(given["session"] or {}), **(given["input"] or {})}
    test["mocks"] = _mocks(parts, program)
    if signals := list(_signals(parts, program)):
        test["signals"] = signals
    test["expected"] = _expected(parts[-1], replay)
    document = {
        "test": os.path.basename(bundle.source_map.source.path) if bundle.source_map else "flow.fxb"
    }
    document |= {"case": case} if len(bundle.cases) > 1 else {}
    return yaml.dump(
        document | {"cases": [test]},
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=100,
    )


def fault_in(test: str, record: Record) -> str | None:
    """Run a test on the recorded build, and say why it does not pass."""
    raw = record.latest[0].to_bytes()
    try:
        bundle = compile_bytes("test.yaml", test.encode(), read=lambda *_: raw).result()
    except FixirError as error:
        return error.message
    verdict = run_case("", bundle, bundle.cases[0], Settings(limits=record.limits))
    return verdict.problems[0].message if verdict.problems else None


def _mocks(parts: list[Part], program: Program) -> dict[str, Any]:
    """Calls are kept apart by node and instance, so that their order of arrival does not count."""
    names = {name for op in program.code for name in imports(op)}
    calls = {
        (program.path(at), op.name)
        for op, at in zip(program.code, program.place_at, strict=True)
        if type(op) is Call
    }
    mocks: dict[str, Any] = {}
    for part in parts:
        for exchange in part.exchanges:
            if is_intrinsic(exchange.name) or exchange.name not in part.given["hosted"]:
                continue
            if exchange.outcome is None and not part.has_ended:  # A resume made it again.
                continue
            instances = exchange.instances or [None] * len(exchange.path)
            trace = indexed(zip(exchange.path, instances, strict=True))
            is_of_node = (exchange.path, exchange.name) in calls and trace not in names
            mocks.setdefault(trace if is_of_node else exchange.name, []).append(_reply(exchange))
    if any(visit.halted_by is not None for part in parts for visit in part.visits):
        # Members that a failure cut short have left no calls, and must not get ahead of it.
        for name in sorted({name for _, name in calls}.intersection(parts[-1].given["hosted"])):
            mocks.setdefault(name, {"sleep_ms": _A_DAY_IN_MS})
    return mocks


def _reply(exchange: Exchange) -> dict[str, Any]:
    outcome, result = exchange.outcome, exchange.result
    reply: dict[str, Any] = {"writes": exchange.writes.details} if exchange.writes else {}
    if exchange.nexts:
        reply["next"] = [call.changes.details[0] if call.changes else {} for call in exchange.nexts]
    if outcome is None:  # It was cancelled, as by a timeout.
        return reply if exchange.nexts else reply | {"sleep_ms": _A_DAY_IN_MS}
    if outcome.kind == tape.PASSED_ON:
        return reply
    if outcome.kind == tape.SUSPENDED:
        keys = "signal_id", "metadata", "mark_node_completed", "accepts"
        pause = dict(zip(keys, outcome.details, strict=True))
        return reply | {
            "suspends": {
                k: v for k, v in pause.items() if v is not None and (k, v) != (keys[2], True)
            }
        }
    if isinstance(result, BaseException):
        failure = {"exception_kind": type(result).__name__, "message": message_of(result)}
        more = {"category": category_of(result), "transient": is_transient(result)}
        return reply | {"raises": failure | {key: value for key, value in more.items() if value}}
    return reply | {"returns": result}


def _signals(parts: list[Part], program: Program) -> Iterator[dict[str, Any]]:
    for given in (part.given for part in parts[1:] if part.given["pause"]):
        yield ({"$pause": given["pause"]["trace"]} if program.waits else {}) | given["signal"]


def _expected(last: Part, replay: Replay) -> dict[str, Any]:
    if last.error is not None:
        return {"expected_error": {"category": last.error["category"]} | _origin(replay, last)}
    result = replay.run()
    outcome = {} if result.outcome == "completed" else {"outcome": result.outcome}
    return outcome | {"final_state_includes": result.state}


def _origin(replay: Replay, last: Part) -> dict[str, Any]:
    try:
        replay.run()
    except RunError as error:
        if last.error and error.message == last.error["message"] and error.raised_from:
            return {"raised_from": error.raised_from}
    return {}


class _Dumper(yaml.SafeDumper):
    """PyYAML writes YAML 1.1, in which some text needs no quotes that 1.2 reads as a number."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_plain = re.fullmatch(r"[^\W\d][\w .>-]*", text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
