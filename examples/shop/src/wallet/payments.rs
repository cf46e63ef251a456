use sagamill::participant::{Answer, Tx, reject};
use sea_orm::{ConnectionTrait, FromQueryResult, raw_sql};
use serde::{Deserialize, Serialize};

use crate::cents::Cents;

#[derive(Deserialize)]
pub struct Charge {
    order_id: String,
    customer: String,
    amount: Cents,
}

#[derive(Deserialize)]
pub struct Refund {
    order_id: String,
}

#[derive(Serialize, FromQueryResult)]
pub struct Refunded {
    refunded: i64,
}

pub async fn charge(tx: Tx, charge: Charge) -> Answer<()> {
    let Charge { order_id, customer, amount: Cents(amount) } = charge;
    withdraw(&tx, &customer, amount).await?;
    let record = raw_sql!(
        Postgres,
        "INSERT INTO charges VALUES ({order_id}, {customer}, {amount}) ON CONFLICT DO NOTHING"
    );
    match tx.execute_raw(record).await?.rows_affected() {
        0 => reject("already_paid", format!("order {order_id} is already paid")),
        _ => Ok(()),
    }
}

pub async fn refund(tx: Tx, Refund { order_id }: Refund) -> Answer<Refunded> {
    let give_back = raw_sql!(
        Postgres,
        "WITH paid AS (DELETE FROM charges WHERE order_id = {order_id} RETURNING *)
         UPDATE accounts SET free = free + amount FROM paid WHERE accounts.customer = paid.customer
         RETURNING amount AS refunded"
    );
    match Refunded::find_by_statement(give_back).one(&tx).await? {
        Some(refunded) => Ok(refunded),
        None => reject("not_paid", format!("order {order_id} is not paid")),
    }
}

pub async fn withdraw(tx: &Tx, customer: &str, amount: i64) -> Answer<()> {
    let customer = customer.to_owned();
    let take = raw_sql!(
        Postgres,
        "UPDATE accounts SET free = free - {amount} WHERE customer = {customer} AND free >= {amount}"
    );
    match tx.execute_raw(take).await?.rows_affected() {
        0 => reject("insufficient_funds", format!("the wallet has less than {amount} cents")),
        _ => Ok(()),
    }
}
