use anyhow::ensure;
use sagamill::participant::Tx;
use sea_orm::{ConnectionTrait, raw_sql};
use serde::Deserialize;

use crate::cents::Cents;

const CENTS_A_POINT: i64 = 100;

#[derive(Deserialize)]
pub struct OrderPlaced {
    order_id: String,
    customer: String,
    amount: Cents,
}

#[derive(Deserialize)]
pub struct OrderCancelled {
    order_id: String,
}

pub async fn award(tx: Tx, order: OrderPlaced) -> anyhow::Result<()> {
    let OrderPlaced { order_id, customer, amount: Cents(amount) } = order;
    let points = amount / CENTS_A_POINT;
    let add = raw_sql!(
        Postgres,
        "INSERT INTO points (order_id, customer, change) VALUES ({order_id}, {customer}, {points})"
    );
    tx.execute_raw(add).await?;
    Ok(())
}

/// Only `OrderPlaced` names the customer, and the inbox has applied it first.
pub async fn take_back(tx: Tx, OrderCancelled { order_id }: OrderCancelled) -> anyhow::Result<()> {
    let reverse = raw_sql!(
        Postgres,
        "INSERT INTO points (order_id, customer, change)
         SELECT order_id, customer, -change FROM points WHERE order_id = {order_id}
         ORDER BY id DESC LIMIT 1"
    );
    ensure!(tx.execute_raw(reverse).await?.rows_affected() == 1, "{order_id} was never placed");
    Ok(())
}
