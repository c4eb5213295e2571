"""The handlers of tools.yaml."""

import json

ORDERS = {"A-1042": {"amount": 250, "status": "lost in the post"}}


def find_order(state, ctx):
    return _use(state["call"], ctx, lambda order: ORDERS.get(order, "no such order"))


def ask(state, ctx):
    ctx.suspend("approval", state["call"]["arguments"], accepts=["approved"])


def refund(state, ctx):
    return _use(state["call"], ctx, lambda order, amount: {"order": order, "refunded": amount})


def _use(call, ctx, function):
    with ctx.tool_call(call["name"], call["arguments"], call["id"]) as tool:
        tool.result = function(**call["arguments"])
    content = json.dumps(tool.result)
    return {"reply": {"role": "tool", "tool_call_id": call["id"], "content": content}}
