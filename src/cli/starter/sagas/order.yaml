# yaml-language-server: $schema=../saga.schema.json
saga: order
description: Reserve the stock, take the payment, and announce the order.

# Runs with the same key take turns.
key: order/${input.order_id}

input:
  type: object
  required: [order_id, sku, amount]
  properties:
    order_id: {type: string}
    sku: {type: string}
    amount: {type: integer, minimum: 1}
example: {order_id: o-1, sku: pen, amount: 1200}

steps:
  - step: reserve_stock
    participant: stock # reads the topic stock.commands
    action: ReserveStock
    compensation: ReleaseStock # sent if the run has to be undone
    with:
      order_id: ${input.order_id}
      sku: ${input.sku}
    stand_in: # answers until the real service exists
      reply: {reservation: r-1}

  - step: charge
    participant: payment
    action: Charge
    pivot: true # once this succeeds, the run only goes forward
    with:
      order_id: ${input.order_id}
      amount: ${input.amount}
    stand_in:
      reply: {receipt: p-1}
      reject_when: ${data.amount > 5000}

  - step: announce
    publish: OrderPlaced
    topic: order.events
    with:
      order_id: ${input.order_id}
      reservation: ${steps.reserve_stock.reservation}

output:
  reservation: ${steps.reserve_stock.reservation}
  receipt: ${steps.charge.receipt}
