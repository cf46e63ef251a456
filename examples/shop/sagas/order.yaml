saga: order
description: Reserve the goods, take the money and announce the order.
key: order/${input.order_id}
input:
  type: object
  required: [order_id, customer, sku, amount]
  properties:
    order_id: {type: string, pattern: '^[\w-]{1,64}$'}
    customer: {type: string, format: email}
    sku: {type: string, minLength: 1, maxLength: 64}
    quantity: {type: integer, minimum: 1, maximum: 1000, default: 1}
    amount: {type: integer, minimum: 1, maximum: 1000000000000, description: In cents.}
example: {order_id: sample-order, customer: ada@example.com, sku: pen, quantity: 2, amount: 1200}
steps:
  - step: reserve_stock
    participant: stock
    action: ReserveStock
    with:
      order_id: ${input.order_id}
      sku: ${input.sku}
      quantity: ${input.quantity}
    compensation: ReleaseStock
    stand_in:
      reply: {product: Fountain pen, left: 98}
  - step: charge
    participant: wallet
    action: Charge
    with:
      order_id: ${input.order_id}
      customer: ${input.customer}
      amount: ${input.amount}
    compensation: Refund
  - step: announce
    publish: OrderPlaced
    topic: order.events
    with:
      order_id: ${input.order_id}
      customer: ${input.customer}
      product: ${steps.reserve_stock.product}
      quantity: ${input.quantity}
      amount: ${input.amount}
output:
  product: ${steps.reserve_stock.product}
