# Prices a batch of orders in euros. It has a bug, which docs/debugging.md tracks down.

subgraphs:
  to_euros:
    state:
      fields:
        amount: {type: float, required: true}
        currency: {type: string, default: EUR}
        rate: {type: float, default: 0.0}
        euros: {type: float, default: 0.0}
    entry: look_up
    nodes:
      look_up: {handler: exchange_rate}
      convert: {set: {euros: "amount * rate"}}
    edges:
      - {from: look_up, to: convert}
      - {from: convert, to: END}

  invoice:
    state:
      fields:
        order: {type: dict, required: true}
        currency: {type: string, default: ""}
        goods: {type: float, default: 0.0}
        postage: {type: float, default: 0.0}
        line: {type: string, default: ""}
    entry: unpack
    nodes:
      unpack:
        set: {currency: order.currency, goods: order.goods, postage: order.postage}
      price_goods:
        subgraph: to_euros
        inputs: {amount: goods, currency: currency}
        outputs: {goods: euros}
      price_postage:
        subgraph: to_euros
        inputs: {amount: postage}
        outputs: {postage: euros}
      total: {handler: invoice_line}
    edges:
      - {from: unpack, to: price_goods}
      - {from: price_goods, to: price_postage}
      - {from: price_postage, to: total}
      - {from: total, to: END}

state:
  fields:
    orders: {type: list<dict>, default: []}
    invoices: {type: list<string>, default: [], reducer: append}
entry: bill
nodes:
  bill:
    fan_out:
      subgraph: invoice
      items_field: orders
      item_field: order
      collect_field: line
      target_field: invoices
edges:
  - {from: bill, to: END}

initial_state:
  orders:
    - {id: A-17, currency: EUR, goods: 40.0, postage: 5.0}
    - {id: B-52, currency: JPY, goods: 12000.0, postage: 1000.0}
