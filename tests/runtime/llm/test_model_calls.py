"""Model calls, through the real SDK to a server of the test's own."""

import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

import fixir
from fixir import LLM, LinkError, RunError
from support import appended, build, cli, graph, link, write
from support.model_server import model_server, says

HI = [{"role": "user", "content": "hi"}]
AGAIN = {"type": "retry", "max_attempts": 3, "backoff": {"type": "deterministic", "seconds": 0}}


def asking(middleware=(), fields=None, **call):
    node = {"calls_llm": {"messages": HI, "stores_response_in": "answer"} | call}
    return graph({"ask": node | {"middleware": list(middleware)}}, {"answer": ""} | (fields or {}))


def flow(server, source, handlers=None, **settings):
    return link(source, handlers, llm=LLM(server.url, "small", **settings))


def test_a_call_sends_its_messages_and_configuration(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with model_server(says("hello")) as server:
        source = asking(config={"temperature": 0, "stop_sequences": ["x"], "top_k": 3})
        assert flow(server, source).run().state == {"answer": "hello"}
    sent = {"model": "small", "messages": HI, "temperature": 0, "stop": ["x"], "top_k": 3}
    assert (server.requests, server.keys) == ([sent], [None])


def test_without_a_model_it_is_a_missing_handler_and_a_host_s_own_wins():
    with pytest.raises(LinkError, match="calls_llm") as missing:
        link(asking())
    assert "--llm" in missing.value.render()
    with model_server(says("model")) as server:
        for name in ("calls_llm", "*"):
            own = flow(server, asking(), {name: lambda state: {"answer": "host"}})
            assert own.run().state == {"answer": "host"}
    assert server.requests == []


@pytest.mark.parametrize(
    ("reply", "category", "requests"),
    [
        ((429, "slow down"), "provider_rate_limit", 3),
        ((503, "busy"), "provider_unavailable", 3),
        ((503, "Loading model"), "provider_model_not_loaded", 3),
        ((400, "bad"), "provider_invalid_request", 1),
        ((401, "the key sk-secret is wrong"), "provider_authentication", 1),
        ((404, "no such model"), "provider_invalid_model", 1),
        ((200, "overloaded"), "provider_unavailable", 3),
        (says("Your refund of", finish="error"), "provider_unavailable", 3),
        ({"message": 7}, "provider_invalid_response", 1),
    ],
)
def test_retry_knows_which_failures_may_pass(reply, category, requests):
    with model_server(reply) as server, pytest.raises(RunError) as failure:
        flow(server, asking([AGAIN]), api_key="sk-secret").run()
    assert (failure.value.original.category, len(server.requests)) == (category, requests)
    assert server.keys[0] == "Bearer sk-secret"
    assert "sk-secret" not in failure.value.render() + failure.value.python_traceback


def test_a_slow_reply_and_a_broken_stream_are_tried_again():
    limit = {"type": "timeout", "seconds": 1}
    with model_server("slow", "broken", says("Hello there")) as server:
        *events, result = flow(server, asking([AGAIN, limit], stream=True)).stream()
    assert result.state == {"answer": "Hello there"}
    assert [e.value for e in events if type(e) is fixir.Emitted] == ["Hal", "Hell", "o th", "ere"]
    [done] = [event for event in events if type(event) is fixir.LlmCompletionEvent]
    assert (done.attempt_index, done.usage.total_tokens) == (2, 9)


def test_structured_output_is_parsed_or_refused():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    source = asking(fields={"answer": {"type": "dict", "default": {}}}, response_schema=schema)
    with model_server(says('{"n": 1}'), says('{"n": "x"}')) as server:
        assert flow(server, source).run().state == {"answer": {"n": 1}}
        with pytest.raises(RunError, match="structured_output_invalid"):
            flow(server, source).run()


def test_an_empty_reply_stays_out_of_the_history():
    source = asking(fields={"log": appended()}, appends_reply_to="log")
    with model_server(says("", finish="length")) as server:
        assert flow(server, source).run().state["log"] == []


def test_a_misspelt_key_fails_before_anything_is_sent():
    with model_server(says("x")) as server, pytest.raises(RunError, match="mesages_from"):
        flow(server, asking(mesages_from="answer")).run()
    assert server.requests == []


def test_plain_and_async_handlers_reach_the_client():
    async def waiting(state, ctx):
        return {"log": [(await ctx.llm.complete(HI)).message.content]}

    def blocking(state, ctx):
        return {"log": [ctx.llm.complete_sync(HI).message.content]}

    source, events = graph({"a": {"handler": "a"}, "b": {"handler": "b"}}, {"log": appended()}), []
    with model_server(says("one"), says("two")) as server:
        result = flow(server, source, {"a": waiting, "b": blocking}).run(observers=[events.append])
    assert result.state == {"log": ["one", "two"]}
    assert [e.node_id for e in events if type(e) is fixir.LlmCompletionEvent] == ["a", "b"]
    with pytest.raises(RunError, match="needs a model"):
        link(source, {"a": waiting, "b": blocking}).run()


@pytest.mark.slow
def test_a_worker_makes_its_own_client():
    fan_out = {"subgraph": "one", "count": 3, "collect_field": "answer", "target_field": "all"}
    source = graph({"each": {"fan_out": fan_out}}, {"all": []}, subgraphs={"one": asking()})
    events = []
    with model_server(says("yes")) as server, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        result = flow(server, source).run(executor=pool, observers=[events.append])
    assert result.state == {"all": ["yes"] * 3}
    calls = [event for event in events if type(event) is fixir.LlmCompletionEvent]
    assert sorted(call.fan_out_index for call in calls) == [0, 1, 2]


def test_a_recorded_call_replays_with_no_endpoint(tmp_path):
    store, file = tmp_path / "runs.db", write(tmp_path / "flow.json", asking())
    with model_server(says("kept")) as server:
        options = "--llm", server.url, "--model", "small", "--store", store, "--record"
        done = cli("run", file, *options, env={"OPENAI_API_KEY": "sk-secret"})
    assert (json.loads(done.stdout), server.keys) == ({"answer": "kept"}, ["Bearer sk-secret"])
    [run] = fixir.list_runs(store)
    assert fixir.replay(fixir.compile(file), store, run.id).state == {"answer": "kept"}
    assert all(b"sk-secret" not in path.read_bytes() for path in tmp_path.iterdir())


def test_the_canvas_node_fills_its_template_and_samples():
    config = {"template": "Say {word}; {scene}", "system_prompt": "Be brief", "n": 2}
    nodes = [
        {"id": "in", "type": "graphIn", "config": {"portName": "word"}},
        {"id": "ask", "type": "llmCall", "config": config},
        {"id": "out", "type": "graphOut", "config": {"portName": "all"}},
    ]
    edges = [
        {
            "id": "1",
            "source": "in",
            "sourceHandle": "value",
            "target": "ask",
            "targetHandle": "word",
        },
        {
            "id": "2",
            "source": "ask",
            "sourceHandle": "responses",
            "target": "out",
            "targetHandle": "value",
        },
    ]
    with model_server(says("cat")) as server:
        bundle = build({"name": "g", "nodes": nodes, "edges": edges})
        result = fixir.link(bundle, llm=LLM(server.url, "small")).run({"word": "cat"})
    assert result.state == {"all": ["cat", "cat"]}
    contents = [message["content"] for message in server.requests[0]["messages"]]
    assert contents == ["Be brief", "Say cat; (no scene)"]
