"""The handlers of refund.yaml and refunds.yaml."""


def review(state, ctx):
    small = state["amount"] <= ctx.config["limit"]
    return {"approved": small, "log": ["within the limit" if small else "over the limit"]}


def ask(state, ctx):
    question = f"Refund {state['amount']} for order {state['order']}?"
    ctx.suspend("approval", {"question": question})


def pay(state):
    return {"log": [f"paid {state['amount']}"]}


def ask_about_claim(state, ctx):
    claim = state["claim"]
    ctx.suspend(claim["order"], {"amount": claim["amount"]}, accepts=["approved"])
