"""The agent, and the service in front of it, with a scripted model."""

import json
import runpy
import socket
import threading

import httpx
import pytest
import uvicorn

import fixir
from support import ROOT
from support.model_server import model_server, says

AGENT = ROOT / "examples" / "agent"
ORDER = {"order": "A-1042"}
SCRIPT = (
    (429, "slow down"),
    says(calls=[("refund", ORDER | {"amount": 250}), ("find_order", ORDER)]),
    says("It is on its way back."),
)


@pytest.mark.parametrize(("approved", "told"), [(True, "refunded"), (False, "Declined")])
def test_the_agent_waits_for_an_approval(approved, told, tmp_path):
    handlers, store = runpy.run_path(AGENT / "handlers.py"), tmp_path / "runs.db"
    with model_server(*SCRIPT) as server:
        bundle = fixir.compile(AGENT / "agent.yaml", strict=True)
        flow = fixir.link(bundle, handlers, llm=fixir.LLM(server.url, "small"))
        paused = flow.run({"messages": [{"role": "user", "content": "Refund me"}]}, store=store)
        assert [(p.trace, p.metadata["amount"]) for p in paused.pauses] == [("act[0] > ask", 250)]
        result = flow.resume(paused.run_id, {"approved": approved}, store=store)
    assert result.state["answer"] == "It is on its way back."
    refund, found = server.requests[-1]["messages"][-2:]
    assert (told in refund["content"], found["tool_call_id"]) == (True, "c1")


def events(response):
    blocks = (block.split("\n") for block in response.text.strip().split("\n\n"))
    return [(name.removeprefix("event: "), json.loads(data[6:])) for name, data in blocks]


def test_the_service_streams_a_run_and_takes_an_answer(tmp_path):
    application = runpy.run_path(ROOT / "examples" / "service" / "app.py")["application"]
    with model_server(*SCRIPT) as model, socket.create_server(("127.0.0.1", 0)) as listener:
        app = application(fixir.LLM(model.url, "small"), tmp_path / "runs.db")
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                first = events(client.post("/runs", content="Refund me"))
                [pause] = client.get("/pauses").json()
                second = events(client.post(pause["url"], json={"approved": True}))
                again = events(client.post(pause["url"], json={"approved": True}))
                assert client.get("/pauses").json() == []
        finally:
            server.should_exit = True
            thread.join()
    assert (first[0], first[-1]) == (("node", "think"), ("end", {"answer": "", "pauses": [pause]}))
    assert "".join(data for name, data in second if name == "token") == "It is on its way back."
    assert [(name, data["code"]) for name, data in again] == [("error", "pause_not_pending")]
