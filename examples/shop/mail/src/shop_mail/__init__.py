"""The mail service of the shop: order events in, mail out."""
