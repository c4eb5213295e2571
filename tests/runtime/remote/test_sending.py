"""What passes between processes, and what happens when it cannot."""

import json
import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import fixir
from fixir.runtime.remote.worker import serve
from fixir.tools.handlers import load_handlers
from support import appended, cli, graph, link, remote_handlers, write
from support.remote_handlers import QuotaError, calling, fan_out

OURS = vars(remote_handlers)
ANYTHING = {"n": {"type": "any", "default": 0}}


def failure(source, handlers, executor, items=(1, 2)):
    with pytest.raises(fixir.RunError) as caught:
        link(source, handlers).run({"items": list(items)}, executor=executor)
    return caught.value


def test_threads_need_nothing_pickled(threads):
    lock = threading.Lock()
    flow = link(fan_out(calling("h"), ANYTHING), {"h": lambda _: {"n": lock}})
    assert flow.run({"items": [1]}, executor=threads).state["out"] == [lock]


@pytest.mark.slow
def test_dask_takes_a_closure(dask):
    factor = 7
    flow = link(fan_out(calling("h")), {"h": lambda state: {"n": state["n"] * factor}})
    assert flow.run({"items": [1, 2]}, executor=dask).state["out"] == [7, 14]


def test_a_handler_that_cannot_be_sent_is_named_whatever_the_policy(elsewhere):
    lock = threading.Lock()
    source = fan_out(calling("locked"), error_policy="collect")
    error = failure(source, {"locked": lambda _: {"n": lock.locked()}}, elsewhere)
    assert (error.category, error.trace) == ("handler_not_sendable", "spread > work")
    assert "`locked`" in error.message


class Homesick:
    def __call__(self, state):
        return state

    def __reduce__(self):
        return __import__, ("a_module_that_workers_lack",)


def test_a_handler_that_the_worker_cannot_load(elsewhere):
    error = failure(fan_out(calling("h")), {"h": Homesick()}, elsewhere)
    assert error.category == "handler_not_sendable"
    assert "a_module_that_workers_lack" in error.message


def test_only_handlers_within_fan_outs_are_sent(processes):
    source = fan_out(calling("anything"))
    source["nodes"]["first"], source["entry"] = {"handler": "local"}, "first"
    source["edges"].append({"from": "first", "to": "spread"})
    flow = link(source, {"local": lambda _: {"items": [4]}, "*": remote_handlers.double})
    assert flow.run(executor=processes).state["out"] == [8]


@pytest.mark.parametrize("handler, item", [("make_lock", 1), ("pid", threading.Lock())])
def test_a_value_that_cannot_be_sent(elsewhere, handler, item):
    error = failure(fan_out(calling(handler), ANYTHING), OURS, elsewhere, [item])
    assert (error.category, error.trace) == ("value_not_sendable", "spread")
    assert "lock" in error.message


def test_an_exception_that_pickle_refuses_keeps_its_class_and_cause(elsewhere):
    original = failure(fan_out(calling("exceed_quota")), OURS, elsewhere).original
    assert (type(original), str(original), original.used) == (QuotaError, "3 of 2", 3)
    assert repr(original.__cause__) == "KeyError('quota')"


def test_an_exception_of_a_local_class_can_still_be_classified(processes):
    error = failure(fan_out(calling("raise_local_class")), OURS, processes)
    assert [kind.__name__ for kind in type(error.original).__mro__[:2]] == ["Busy", "TimeoutError"]
    assert fixir.cause_chain(error).category == "provider_rate_limit"
    assert 'raise Busy("later")' in error.python_traceback


def test_an_error_comes_back_from_any_depth(processes):
    def around(level):
        options = {"count": 1, "collect_field": "n", "target_field": "out"}
        node = {"fan_out": {"subgraph": f"level{level}", **options}}
        return graph({"a": node}, {"n": 0, "items": [], "out": appended()})

    levels = {f"level{level + 1}": around(level) for level in range(300)}
    source = around(300) | {"subgraphs": {"level0": graph(calling("invert")), **levels}}
    error = failure(source, OURS, processes)
    assert (len(error.frames), type(error.original)) == (302, ZeroDivisionError)


def test_cheap_instances_travel_in_batches_and_the_bundle_once():
    calls = []

    class Counting(ProcessPoolExecutor):
        def submit(self, function, *arguments):
            calls.extend([arguments[1]] if function is serve else [])
            return super().submit(function, *arguments)

    flow = link(fan_out(calling("double")), OURS)
    with Counting(1, multiprocessing.get_context("spawn")) as pool:
        for _ in range(2):
            flow.run({"items": list(range(5_000))}, executor=pool)
    assert len(calls) < 200
    assert len([parcel for parcel in calls if parcel]) == 1


def test_an_executor_that_has_shut_down():
    pool = ThreadPoolExecutor()
    pool.shutdown()
    assert failure(fan_out(calling("double")), OURS, pool).category == "executor_failed"


@pytest.mark.slow
def test_a_dask_worker_that_dies_loses_nothing(cluster, dask, tmp_path):
    events, items = [], list(range(12))
    flow = link(fan_out(calling("die_once", folder=str(tmp_path), at=5)), OURS)
    result = flow.run({"items": items}, executor=dask, observers=[events.append])
    assert (tmp_path / "died").exists()
    assert result.state["out"] == [2 * item for item in items]
    completed = [e.fan_out_index for e in events if (e.phase, e.node_name) == ("completed", "work")]
    assert sorted(completed) == items
    cluster.wait_for_workers(2, timeout=60)


HANDLERS_FILE = """
    from scaling_table import FACTOR

    def scaling(factor):
        def scale(state):
            print("noise")
            return {"n": factor // state["n"]}
        return scale

    HANDLERS = {"scale": scaling(FACTOR)}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with a flow, its handlers and a module that they import."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    write(tmp_path / "flow.json", fan_out(calling("scale")))
    write(tmp_path / "scaling_handlers.py", HANDLERS_FILE)
    write(tmp_path / "scaling_table.py", "FACTOR = 60")
    yield tmp_path
    sys.modules.pop("scaling_handlers", None)
    sys.modules.pop("scaling_table", None)


RUN = ["run", "flow.json", "--handlers", "scaling_handlers.py", "--input"]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_file_of_handlers_under_each_start_method(project, method):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        pool.submit(int).result()  # The worker starts before it can know of the file.
        flow = fixir.link(fixir.compile("flow.json"), load_handlers("scaling_handlers.py"))
        assert flow.run({"items": [2, 3]}, executor=pool).state["out"] == [30, 20]


@pytest.mark.slow
def test_dask_workers_get_the_files_and_each_new_version(cluster, project):
    for factor in (60, 600):
        write(project / "scaling_table.py", f"FACTOR = {factor}")
        done = cli(*RUN, '{"items": [2, 3]}', "--dask", cluster.scheduler.address)
        assert json.loads(done.stdout)["out"] == [factor // 2, factor // 3], done.stderr


def test_workers_keep_off_standard_output(project):
    done = cli(*RUN, '{"items": [2, 3]}', "--workers", 2)
    assert json.loads(done.stdout)["out"] == [30, 20]
    assert done.stderr.count("noise") == 2


@pytest.mark.slow
def test_an_address_of_no_known_kind(project):
    done = cli(*RUN, "{}", "--dask", "nonsense://127.0.0.1:0")
    assert done.returncode == 1
    assert "error[executor_failed]: cannot reach a Dask scheduler" in done.stderr


@pytest.mark.slow
def test_a_broken_pool_leaves_a_run_that_resumes(tmp_path):
    flow = write(
        tmp_path / "flow.json",
        fan_out(calling("die_once", folder=str(tmp_path), at=3), error_policy="collect"),
    )
    store = ["--store", tmp_path / "runs.db"]
    options = [*store, "--handlers", remote_handlers.__file__, "--workers", 1]
    broken = cli("run", flow, "--input", '{"items": [0, 1, 2, 3, 4]}', *options)
    assert broken.returncode == 1
    assert "error[executor_failed]" in broken.stderr
    (run,) = json.loads(cli("runs", *store, "--format", "json").stdout)["runs"]
    resumed = cli("resume", flow, run["id"], *options)
    assert json.loads(resumed.stdout)["out"] == [0, 2, 4, 6, 8]
    assert (tmp_path / "calls").read_text().split() == ["0", "1", "2", "3", "3", "4"]


@pytest.mark.slow
def test_an_error_with_a_cause_that_pickle_refuses_is_pickled_under_dask(dask):
    def fail(_):
        raise ValueError(threading.Lock())

    with pytest.raises(fixir.RunError) as caught:
        link(graph({"a": {"handler": "fail"}}), {"fail": fail}).run()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.message, type(copy.original).__name__) == (caught.value.message, "ValueError")
