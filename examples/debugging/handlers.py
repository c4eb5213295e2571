"""The work behind invoices.yaml. The bug is not here."""

EUROS_PER_UNIT = {"EUR": 1.0, "JPY": 0.006, "USD": 0.9}


def exchange_rate(state):
    return {"rate": EUROS_PER_UNIT[state["currency"]]}


def invoice_line(state):
    return {"line": f"{state['order']['id']}: {state['goods'] + state['postage']:.2f} EUR"}
