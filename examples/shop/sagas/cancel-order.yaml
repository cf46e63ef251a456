saga: cancel-order
description: Give the money back, restock the goods and announce the cancellation.
# The key of the order itself, so a cancellation never overtakes it.
key: order/${input.order_id}
input:
  type: object
  required: [order_id]
  properties:
    order_id: {type: string, pattern: '^[\w-]{1,64}$'}
example: {order_id: sample-order}
steps:
  - step: refund
    participant: wallet
    action: Refund
    pivot: true
    stand_in:
      reply: {refunded: 1200}
  - step: restock
    participant: stock
    action: ReleaseStock
  - step: announce
    publish: OrderCancelled
    topic: order.events
    with:
      order_id: ${input.order_id}
      refunded: ${steps.refund.refunded}
output:
  refunded: ${steps.refund.refunded}
