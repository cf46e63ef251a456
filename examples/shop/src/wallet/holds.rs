use sagamill::participant::{Answer, Tx};
use sea_orm::{ConnectionTrait, raw_sql};
use serde::Deserialize;

use super::payments::withdraw;
use crate::cents::Cents;

#[derive(Deserialize)]
pub struct Hold {
    hold: String,
    customer: String,
    amount: Cents,
}

#[derive(Deserialize)]
pub struct Release {
    hold: String,
}

pub async fn hold(tx: Tx, Hold { hold, customer, amount: Cents(amount) }: Hold) -> Answer<()> {
    withdraw(&tx, &customer, amount).await?;
    let keep = raw_sql!(Postgres, "INSERT INTO holds VALUES ({hold}, {customer}, {amount})");
    tx.execute_raw(keep).await?;
    Ok(())
}

pub async fn release(tx: Tx, Release { hold }: Release) -> Answer<()> {
    let give_back = raw_sql!(
        Postgres,
        "WITH held AS (DELETE FROM holds WHERE hold = {hold} RETURNING *)
         UPDATE accounts SET free = free + amount FROM held WHERE accounts.customer = held.customer"
    );
    tx.execute_raw(give_back).await?;
    Ok(())
}
