use sagamill::message::{Identity, Sequence, header};
use serde_json::{Value, json};
use testkit::{Tap, eventually_eq};

use crate::shop::{ADA, Shop, register_pens};

testkit::with_services!(an_order_goes_through_java_rust_and_python);

fn order(id: &str, quantity: u32, amount: u32) -> Value {
    json!({"order_id": id, "customer": ADA, "sku": "pen", "quantity": quantity, "amount": amount})
}

async fn an_order_goes_through_java_rust_and_python() {
    let mut shop = Shop::new().await;
    let products = Tap::new(&shop.backing.kafka, "product.events");
    let (server, sagas) = shop.orchestrator().await;
    let (wallet, mailbox, stock) = (shop.wallet().await, shop.mail().await, shop.stock().await);
    let pens = async || stock.get("/products/pen").await["free"].clone();
    wallet.deposit(ADA, 5000).await;
    assert_eq!([register_pens(&stock, 10).await, register_pens(&stock, 99).await], [201, 409]);

    let registered = &products.at_least(1).await[0];
    assert_eq!(registered.headers.get(header::TYPE), Some("ProductRegistered"));
    let Ok(Identity::Numbered(place)) = Identity::read(registered) else { panic!("not numbered") };
    assert_eq!((place.sequence, &*registered.key), (Sequence(1), &b"pen"[..]));
    let data: Value = serde_json::from_slice(&registered.value).unwrap();
    assert_eq!(data, json!({"sku": "pen", "name": "Fountain pen", "free": 10}));

    let placed = sagas.play("order", order("o-1", 2, 1200)).await;
    assert_eq!(placed["output"], json!({"product": "Fountain pen"}), "{placed}");
    assert_eq!((pens().await, &wallet.account(ADA).await["free"]), (json!(8), &json!(3800)));

    for (input, code) in [
        (order("too-dear", 1, 9000), "insufficient_funds"),
        (order("too-many", 9, 100), "out_of_stock"),
        (order("o-1", 1, 100), "order_exists"),
    ] {
        let run = sagas.play("order", input).await;
        assert_eq!((&run["status"], &run["reason"]["code"]), (&json!("compensated"), &json!(code)));
        assert_eq!(pens().await, 8);
    }

    let cancelled = sagas.play("cancel-order", json!({"order_id": "o-1"})).await;
    assert_eq!(cancelled["output"], json!({"refunded": 1200}), "{cancelled}");
    let again = sagas.play("cancel-order", json!({"order_id": "o-1"})).await;
    assert_eq!(again["reason"]["code"], "not_paid");
    assert_eq!(pens().await, 10);
    let settled = json!({"free": 5000, "held": 0, "points": [12, -12]});
    eventually_eq("the account", settled, async || wallet.account(ADA).await).await;

    let subjects = mailbox.subjects_up_to("Order o-1 is cancelled").await;
    assert_eq!(subjects, ["Order o-1 is placed", "Order o-1 is cancelled"]);
    assert!(mailbox.text().contains("2 x Fountain pen, for $12.00."));
    assert_eq!(products.seen().len(), 1);
    server.stop().await;
}
