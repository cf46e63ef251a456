//! The routes behind the dashboard, and its pages in a real browser.

mod browser;
mod pages;
mod routes;

use serde_json::{Value, json};

use crate::fixtures::{Puppet, World};

/// `stock` is played by a stand-in, and `bank` and `post` by the test.
const ORDER: &str = r#"
saga: order
key: ${input.id}
input:
  type: object
  required: [id]
  properties:
    id: {type: string}
    amount: {type: number, minimum: 0}
example: {id: o-1, amount: 5}
defaults: {timeout: 10m, attempts: 3, backoff: 5m}
steps:
  - {step: reserve, participant: stock, action: Reserve, compensation: Release}
  - {step: charge, participant: bank, action: Charge, compensation: Refund}
  - {step: ship, participant: post, action: Ship, pivot: true}
"#;

/// Past its pivot at once, so that a rejection by `bank` leaves it stuck.
const PAYOUT: &str = r#"
saga: payout
key: ${input.id}
defaults: {timeout: 10m, attempts: 1, backoff: 5m}
steps:
  - {step: book, participant: stock, action: Book, pivot: true}
  - {step: pay, participant: bank, action: Pay}
"#;

async fn stuck_payout(world: &World, bank: &Puppet, key: &str, code: &str) -> String {
    let id = world.start("payout", json!({"id": key})).await;
    bank.reject(&bank.expect("Pay").await, code).await;
    world.until_status(&id, "stuck").await;
    id
}

async fn status(world: &World, id: &str) -> Value {
    world.run(id).await["status"].take()
}
