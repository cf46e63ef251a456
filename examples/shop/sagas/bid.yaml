saga: bid
description: Hold the bidder's funds, place the bid and free the funds of whoever it beat.
# No key: bids on one item run side by side, and the auction's script picks the winner.
input:
  type: object
  required: [item, bidder, amount]
  properties:
    item: {type: string, minLength: 1, maxLength: 64}
    bidder: {type: string, format: email}
    amount: {type: integer, minimum: 1, maximum: 1000000000000, description: In cents.}
example: {item: lamp, bidder: ada@example.com, amount: 1500}
steps:
  - step: hold_funds
    participant: wallet
    action: HoldFunds
    with:
      hold: ${run.id}
      customer: ${input.bidder}
      amount: ${input.amount}
    compensation: ReleaseFunds
  - step: place_bid
    participant: auction
    action: PlaceBid
    with:
      item: ${input.item}
      bidder: ${input.bidder}
      amount: ${input.amount}
      hold: ${run.id}
    # Other bidders see a bid at once and act on it, so it cannot be taken back.
    pivot: true
  - step: release_outbid
    when: ${has(steps.place_bid.outbid)}
    participant: wallet
    action: ReleaseFunds
    with:
      hold: ${steps.place_bid.outbid.hold}
