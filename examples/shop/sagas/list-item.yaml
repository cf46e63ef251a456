saga: list-item
description: Put an item up for auction.
key: item/${input.item}
input:
  type: object
  required: [item, price]
  properties:
    item: {type: string, minLength: 1, maxLength: 64}
    price: {type: integer, minimum: 1, maximum: 1000000000000, description: The lowest bid in cents.}
example: {item: sample-item, price: 1000}
steps:
  - step: list_item
    participant: auction
    action: ListItem
    compensation: UnlistItem
  - step: announce
    publish: ItemListed
    topic: auction.events
    with: ${input}
