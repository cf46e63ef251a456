use sagamill::message::{Envelope, Headers, Place, Sequence, Timestamp, new_source};
use serde_json::{Value, json};
use testkit::eventually_eq;

use crate::shop::{ADA, Shop};

testkit::with_services!(rust_applies_events_in_order_once, python_applies_events_in_order_once);

/// Delivers an order's cancellation before its placing, each twice, and then a later order on
/// the same partition, whose effect shows that all of them were read.
async fn deliver_out_of_order(shop: &Shop) {
    let (kafka, source) = (shop.kafka(), new_source());
    let event = |number, name: &str, data: Value| Envelope {
        topic: "order.events".into(),
        key: "orders".into(),
        id: format!("event-{number}"),
        name: name.into(),
        time: Timestamp::now(),
        subject: None,
        place: Some(Place { source: source.clone(), sequence: Sequence(number) }),
        headers: Headers::default(),
        data: data.to_string(),
    };
    let order = |id, amount| json!({"order_id": id, "customer": ADA, "product": "Pen", "quantity": 1, "amount": amount});
    let placed = event(1, "OrderPlaced", order("first", 1200));
    let cancelled = event(2, "OrderCancelled", json!({"order_id": "first", "refunded": 1200}));
    let later = event(3, "OrderPlaced", order("later", 500));

    kafka.await_topics(&["order.events".into()]).await;
    for event in [&cancelled, &cancelled, &placed, &placed, &later] {
        kafka.send(&event.to_record()).await.unwrap();
    }
}

async fn rust_applies_events_in_order_once() {
    let mut shop = Shop::new().await;
    deliver_out_of_order(&shop).await;
    let wallet = shop.wallet().await;
    let points = async || wallet.account(ADA).await["points"].clone();
    eventually_eq("the points", json!([12, -12, 5]), points).await;
}

async fn python_applies_events_in_order_once() {
    let mut shop = Shop::new().await;
    deliver_out_of_order(&shop).await;
    let mailbox = shop.mail().await;
    assert_eq!(
        mailbox.subjects_up_to("Order later is placed").await,
        ["Order first is placed", "Order first is cancelled", "Order later is placed"]
    );
}
