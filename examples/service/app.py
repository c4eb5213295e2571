"""The agent of examples/agent behind a web service.

LLM_URL=http://127.0.0.1:8080/v1 LLM_MODEL=NAME STORE=runs.db uvicorn --factory \
    examples.service.app:from_environment
"""

import asyncio
import json
import os
import runpy
from contextlib import aclosing
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

import fixir

AGENT = Path(__file__).parent.parent / "agent"


def from_environment():
    llm = fixir.LLM(os.environ["LLM_URL"], os.environ["LLM_MODEL"])
    return application(llm, os.environ.get("STORE", "runs.db"))


def application(llm, store):
    handlers = runpy.run_path(AGENT / "handlers.py")
    flow = fixir.link(fixir.compile(AGENT / "agent.yaml"), handlers, llm=llm, offload=True)
    options = {"store": store, "timeout": 300}

    async def start(request):
        messages = [{"role": "user", "content": (await request.body()).decode()}]
        return _streamed(flow.astream({"messages": messages}, **options))

    async def pauses(request):
        runs = await asyncio.to_thread(fixir.list_runs, store, status="suspended", limit=100)
        return JSONResponse([_pause(r.id, p["id"], p["metadata"]) for r in runs for p in r.pauses])

    async def answer(request):
        run, pause = request.path_params["run"], request.path_params["pause"]
        return _streamed(flow.astream_resume(run, await request.json(), pause=pause, **options))

    return Starlette(
        routes=[
            Route("/runs", start, methods=["POST"]),
            Route("/pauses", pauses),
            Route("/runs/{run}/pauses/{pause}", answer, methods=["POST"]),
        ]
    )


def _streamed(events):
    return StreamingResponse(_server_sent(events), media_type="text/event-stream")


async def _server_sent(events):
    """If the client goes away, this closes `events`, which cancels the run."""
    try:
        async with aclosing(events):
            async for event in events:
                match event:
                    case fixir.Emitted():
                        yield _message("token", event.value)
                    case fixir.NodeEvent(phase="started"):
                        yield _message("node", event.trace)
                    case fixir.Result():
                        waiting = [_pause(event.run_id, p.id, p.metadata) for p in event.pauses]
                        yield _message("end", {"answer": event.state["answer"], "pauses": waiting})
    except fixir.FixirError as error:
        yield _message("error", {"code": error.code, "message": error.message})


def _pause(run_id, pause_id, metadata):
    return {"url": f"/runs/{run_id}/pauses/{pause_id}", "about": metadata}


def _message(name, data):
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
