"""What the service does about each order event."""

from collections.abc import Mapping
from typing import TypedDict

from psycopg import Connection

from shop_mail import mailer
from shop_mail.inbox import Handler


class OrderPlaced(TypedDict):
    order_id: str
    customer: str
    product: str
    quantity: int
    amount: int


class OrderCancelled(TypedDict):
    order_id: str
    refunded: int


def placed(db: Connection, order: OrderPlaced) -> None:
    db.execute(
        """
        INSERT INTO orders (order_id, customer) VALUES (%(order_id)s, %(customer)s)
        ON CONFLICT (order_id) DO UPDATE SET customer = excluded.customer
        """,
        order,
    )
    body = f"{order['quantity']} x {order['product']}, for {money(order['amount'])}."
    mailer.queue(db, order["customer"], f"Order {order['order_id']} is placed", body)


def cancelled(db: Connection, order: OrderCancelled) -> None:
    # Only OrderPlaced names the customer, and the inbox has applied it first.
    forget = "DELETE FROM orders WHERE order_id = %(order_id)s RETURNING customer"
    row = db.execute(forget, order).fetchone()
    if row is None:
        raise LookupError(f"order {order['order_id']} was never placed")
    body = f"{money(order['refunded'])} is back in your wallet."
    mailer.queue(db, row[0], f"Order {order['order_id']} is cancelled", body)


def money(cents: int) -> str:
    return f"${cents // 100}.{cents % 100:02}"


HANDLERS: Mapping[str, Handler] = {"OrderPlaced": placed, "OrderCancelled": cancelled}
