use sagamill::message::{Headers, Record};
use sagamill::probe::{Report, Verdict};
use serde_json::json;

use crate::shop::{ADA, Shop, register_pens};

testkit::with_services!(java_passes, rust_passes, redis_passes);

#[track_caller]
fn assert_flawless(report: &Report) {
    assert!(report.findings.iter().all(|finding| finding.verdict == Verdict::Passed), "{report}");
    assert!(report.not_undone.is_empty(), "{report}");
}

/// Puts a record that is no command before the probe's, whichever partition they take.
async fn send_rubbish(shop: &Shop, participant: &str) {
    let (kafka, topic) = (shop.kafka(), format!("{participant}.commands"));
    kafka.await_topics(std::slice::from_ref(&topic)).await;
    for key in b'a'..=b'h' {
        let headers = Headers::default().with("ce_sequence", "\0");
        let record = Record { topic: topic.clone(), key: vec![key], headers, value: vec![0xff, 0] };
        kafka.send(&record).await.unwrap();
    }
}

async fn java_passes() {
    let mut shop = Shop::new().await;
    let stock = shop.stock().await;
    assert_eq!(register_pens(&stock, 10).await, 201);
    send_rubbish(&shop, "stock").await;
    assert_flawless(&shop.probe("order", "reserve_stock").await);
    assert_eq!(stock.get("/products/pen").await["free"], 10);

    let db = shop.db("stock").await;
    let parked = async || sagamill::parked::list(&db, None, 100, 8).await.unwrap().len();
    testkit::eventually_eq("parked records", 8, parked).await;
}

async fn rust_passes() {
    let mut shop = Shop::new().await;
    let wallet = shop.wallet().await;
    wallet.deposit(ADA, 5000).await;
    assert_flawless(&shop.probe("order", "charge").await);
    assert_flawless(&shop.probe("bid", "hold_funds").await);
    assert_eq!(wallet.account(ADA).await, json!({"free": 5000, "held": 0, "points": []}));
}

async fn redis_passes() {
    let mut shop = Shop::new().await;
    let auction = shop.auction().await;
    send_rubbish(&shop, "auction").await;
    assert_flawless(&shop.probe("list-item", "list_item").await);
    assert_eq!(auction.get("/items").await, json!([]));

    // A bid has no compensation: fewer rules apply, and the report owns up to what stays.
    let (server, sagas) = shop.orchestrator().await;
    sagas.play("list-item", json!({"item": "lamp", "price": 1000})).await;
    let report = shop.probe("bid", "place_bid").await;
    let passed = report.findings.iter().filter(|finding| finding.verdict == Verdict::Passed);
    assert_eq!(
        (report.passed(), passed.count(), report.not_undone.len()),
        (true, 8, 1),
        "{report}"
    );
    let lamp = json!({"item": "lamp", "price": 1500, "bidder": ADA});
    assert_eq!(auction.get("/items").await, json!([lamp]));
    server.stop().await;
}
