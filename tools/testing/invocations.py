"""Makes the invocations of a case on the real engine, and notes what each does."""

import asyncio
import re
import warnings
from collections.abc import Awaitable
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import TYPE_CHECKING, Any, cast

from attrs import evolve

from ...ir.bundle import Bundle
from ...ir.case import Case
from ...ir.errors import FixirError
from ...ir.instructions import Call
from ...runtime.durable.resume.migrations import Migration, registered
from ...runtime.durable.sessions import Sessions
from ...runtime.durable.stores.protocol import Store
from ...runtime.errors import LinkError
from ...runtime.flow import Result, RunOptions
from ...runtime.intrinsics.mocks import calls_counted
from ...runtime.machine.context import Context
from ...runtime.machine.watcher import Watcher
from .clock import LoopClock, StubClock, VirtualLoop
from .evidence import Invocation
from .mocks import Mocks, unsupplied
from .plan import Step
from .scenario import Malformed, Stopped, Unsupported, Written
from .settings import Settings
from .suite.invariants import TRACED
from .suite.observers import RAISED, attach_observers, draining_node, timed
from .suite.probes import PROBES, Accumulator, ImpliedInputs
from .suite.stores import Checkpoints, SessionLog, migrations, open_store
from .suite.traces import OF_LANGFUSE, OF_TRACES
from .suite.watchers import Crash, CrashInjector, RunLog
from .verdicts import invariants_of

if TYPE_CHECKING:
    from .suite.models import MockModel

_ABOUT_EACH_SAVE = ("checkpoint_saves", "every_save_assertions", "invariants")
_ABOUT_TELEMETRY = ("span_tree", "otel_spans", "log_records")


def play(bundle: Bundle, case: Case, steps: list[Step], settings: Settings) -> list[Invocation]:
    """Start afresh, with new mocks and stores. Time is virtual unless the host's code runs."""
    with ExitStack() as cleanup, warnings.catch_warnings():
        warnings.filterwarnings("ignore", f"the observer .*{RAISED}", RuntimeWarning)
        playback = _Playback(bundle, case, steps, settings, cleanup)
        loop = asyncio.new_event_loop if playback.is_hosted else VirtualLoop
        with asyncio.Runner(loop_factory=loop) as runner:
            runner.get_loop().run_until_complete(playback.play())
    return playback.runs


class _Playback:
    def __init__(
        self, bundle: Bundle, case: Case, steps: list[Step], settings: Settings, cleanup: ExitStack
    ) -> None:
        self.runs: list[Invocation] = []
        self._scenario, self._steps, self._settings = Written(case.scenario), steps, settings
        self._model, self._accumulator = _mock_model(case), Accumulator()
        own = PROBES | {"fixir.drain_events": draining_node(self.runs)}
        own |= self._accumulator.handlers if self._scenario["queryable_observers"] else {}
        own |= self._model.handlers if self._model else {}
        own["also_emits_via_global_tracer"] = self._trace_elsewhere
        llm, self._mocks = self._model.llm if self._model else None, None
        if "mocks" in self._scenario:
            self._mocks = Mocks(self._scenario["mocks"], bundle.select(case.name).program)
        try:
            self._flow = settings.link(bundle, case, own, llm)
        except LinkError as error:
            if self._mocks is None:
                raise
            handlers = {**settings.handlers, **dict.fromkeys(error.missing, unsupplied)}
            self._flow = evolve(settings, handlers=handlers).link(bundle, case, own, llm)
        self._program = self._flow.linked.selection.program
        self._asserted = {key for step in steps for key, _ in step.assertions}
        self._asserted |= {name for step in steps for name, _ in invariants_of(step)}
        self._options: RunOptions = {"memory": {}, "max_steps": settings.max_steps}
        self._migrations: tuple[Migration, ...] = ()
        self._sessions: SessionLog | None = None
        self._checkpoints: Checkpoints | None = None
        if checkpointer := self._scenario["checkpointer"]:
            store, self._options["flush_every"] = open_store(checkpointer, cleanup)
            logged = not self._asserted.isdisjoint(_ABOUT_EACH_SAVE)
            self._checkpoints = Checkpoints(store, self._flow, self.runs, logged)
            self._options["store"] = cast(Store, self._checkpoints)

    @property
    def is_hosted(self) -> bool:
        linked = self._flow.linked
        used = (*linked.callees.values(), *linked.middleware.values())
        used = tuple(each for each in used if not (self._mocks and self._mocks.covers(each.name)))
        supplied = set(map(id, self._settings.handlers.values()))
        is_online = self._settings.llm is not None and self._model is None
        is_online = is_online and any(not each.is_intrinsic for each in used)
        return is_online or any(id(callee.function) in supplied for callee in used)

    async def _trace_elsewhere(self, _: object, ctx: Context) -> None:
        if tracers := self.runs[-1].other_tracers:
            tracers.get_tracer(__name__).start_span(ctx.config["span_name"]).end()

    async def play(self) -> None:
        if self._model:
            await self._model.warm_up()
        for step in self._steps:
            self.runs.append(run := Invocation(step))
            try:
                if len(self.runs) == 1:
                    self._register()
            except FixirError as error:
                # Nothing can run, so the error is for whichever step expects one to answer for.
                run.step = next((step for step in self._steps if step.expects_error), step)
                run.error, run.raised_at = error, "registration"
                return
            await self._invoke(run)

    def _register(self) -> None:
        scenario, handlers = self._scenario, self._settings.handlers
        self._options["observers"] = attach_observers(scenario["observers"], self._flow, self.runs)
        if scenario["typed_observers"]:
            self._flow.attach(lambda event: self.runs[-1].collected.append(event))
        if scenario["queryable_observers"]:
            self._flow.attach(self._accumulator)
        stub = scenario["clock_stub"]
        advance = stub["advance_ms_per_call"].number() / 1000
        self._options["clock"] = StubClock(advance) if stub else LoopClock()
        for_checkpoints = migrations(scenario["migrations"], handlers, self.runs)
        self._migrations = registered(for_checkpoints, "checkpoint")
        if scenario["session_store"]:
            self._sessions = SessionLog(scenario, self._program.schemas[0].version, self.runs)
            for_sessions = migrations(scenario["session_migrations"], handlers, self.runs)
            self._options["sessions"] = Sessions(self._sessions, migrations=for_sessions)

    async def _invoke(self, run: Invocation) -> None:
        step, memory = run.step, self._options["memory"]
        calls_before = calls_counted(memory)
        with ExitStack() as tracing, suppress(Crash):
            watchers: list[Watcher] = [
                RunLog(run, interleave="max_in_flight" in self._asserted),
                CrashInjector(run, self._scenario["abort_after_instance"]),
            ]
            watchers += (*self._settings.watchers, *filter(None, [self._mocks]))
            if self._model:
                watchers.insert(0, ImpliedInputs())
            if not self._asserted.isdisjoint((*_ABOUT_TELEMETRY, *TRACED, *OF_TRACES)):
                for_langfuse = not self._asserted.isdisjoint(OF_LANGFUSE)
                watchers.append(tracing.enter_context(_captured(run, self._scenario, for_langfuse)))
            try:
                options: RunOptions = {"watchers": watchers, "records": run.records}
                run.result = await self._call(run, options)
                for signal in step.setting("signals").items():
                    paused, run.result = run.result, None
                    run.result = await self._answer(paused, signal, self._options | options)
            except FixirError as error:
                run.error = error
            except ValueError as error:
                if "invoke_rejects_at_api_boundary" not in self._asserted:
                    raise Malformed(
                        step.setting("caller_metadata"), f"is refused: {error}"
                    ) from None
                run.refusal = error
        if self._mocks and self._mocks.fault:
            raise Stopped(self._mocks.fault)
        timeout = step.setting("drain")["timeout_seconds"]
        seconds = timeout.number() if timeout else None
        run.drain = await timed(self._flow.drain(seconds), seconds)
        run.flaky_calls = calls_counted(memory) - calls_before
        if self._checkpoints:
            run.storage.latest = self._checkpoints.record(run.run_id)
        if self._sessions and run.session_id is not None:
            run.storage.session_after = self._sessions.peek(run.session_id)

    def _call(self, run: Invocation, options: RunOptions) -> Awaitable[Result]:
        step, options = run.step, self._options | options
        options["metadata"] = step.setting("caller_metadata").mapping()
        if given := step.setting("caller_invocation_id"):
            options["run_id"] = given.of(str)
        if given := step.setting("session_id"):
            options["session_id"] = run.session_id = given.of(str)
        earlier = self._run_to_resume(step)
        if earlier is None:
            if given := step.setting("correlation_id") or step.setting("caller_correlation_id"):
                options["correlation_id"] = given.of(str)
            return self._flow.arun(self._input(step), **options)
        if self._checkpoints:
            with suppress(FixirError):  # The resume itself reports it.
                run.storage.loaded = self._checkpoints.record(earlier)
        owners = (run.session_id, *(r.session_id for r in self.runs if r.run_id == earlier))
        if self._sessions and (owner := next(filter(None, owners), None)):
            run.storage.session_at_resume = self._sessions.peek(owner)
        return self._flow.aresume(
            earlier,
            signal=step.setting("signal_payload").of(dict, None),
            changes=step.own["resume_with_modified_items"].of(dict, None),
            migrations=self._migrations,
            **options,
        )

    def _answer(self, result: Result, signal: Written, options: RunOptions) -> Awaitable[Result]:
        """It is for the first pending pause, unless `$pause` has the trace or signal of another."""
        payload = {key: value for key, value in signal.mapping().items() if key != "$pause"}
        name = signal["$pause"].value
        pauses = [p for p in result.pauses if name in (None, p.trace, p.signal_id)]
        if not pauses:
            raise Malformed(signal, f"has no pause to answer: the run is {result.outcome}")
        return self._flow.aresume(result.run_id, payload, pause=pauses[0].id, **options)

    def _input(self, step: Step) -> dict[str, Any] | None:
        """None leaves the engine to start from the case's own `initial_state`."""
        given = step.setting("initial_state")
        if rival := self._scenario["runtime_state_subclass"]:
            subclass = type("State", (dict,), {"schema_version": rival["schema_version"].value})
            return cast(dict[str, Any], subclass(given.mapping()))
        return (
            given.mapping()
            if given and (len(given.path) > 1 or self._program.dialect == "canvas")
            else None
        )

    def _run_to_resume(self, step: Step) -> str | None:
        earlier = [run for run in self.runs[:-1] if not run.step.warm_up]
        if step.resumes and step.own["from_seeded_record"].value:
            if self._checkpoints is None:
                raise Malformed(step.own, "needs a `checkpointer` to hold the seeded record")
            return self._checkpoints.seed(self._scenario["seeded_record"])
        wanted = step.own if step.resumes else step.setting("resume_invocation")
        if not step.resumes:
            # A placeholder is a phrase, such as `<from previous suspended outcome>`.
            if not wanted or not re.fullmatch("<.*>", phrase := wanted.of(str)):
                return wanted.of(str, None)
            outcomes = [word for word in ("suspended", "completed", "errored") if word in phrase]
            earlier = [run for run in earlier if not outcomes or run.outcome in outcomes]
            earlier = earlier[:1] if re.search("initial|first", phrase) else earlier
        if not earlier or earlier[-1].run_id is None:
            raise Malformed(wanted, "has no earlier run to resume")
        return earlier[-1].run_id


def _mock_model(case: Case) -> "MockModel | None":
    calls = (op for op in (case.program.code if case.program else ()) if isinstance(op, Call))
    configs = [op.config for op in calls if op.name == "calls_llm"]
    keys = ("mock_llm", "mock_llm_stream", *["typed_observers"] * bool(configs))
    if case.scenario.keys().isdisjoint(keys) and not any("response" in Written(c) for c in configs):
        return None
    try:
        from .suite.models import MockModel
    except ImportError:
        raise Unsupported("the extra `fixir[llm]`") from None
    return MockModel(Written(case.scenario))


def _captured(
    run: Invocation, scenario: Written, for_langfuse: bool
) -> AbstractContextManager[Watcher]:
    try:
        from .suite.telemetry import captured
    except (FixirError, ImportError):
        raise Unsupported("the extra `fixir[otel]`") from None
    return captured(run, scenario, for_langfuse)
