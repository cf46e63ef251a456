use futures::future::join_all;
use serde_json::{Value, json};
use testkit::Api;

use crate::shop::{Shop, Wallet};

testkit::with_services!(concurrent_bids_have_one_winner_and_only_winners_funds_are_held);

const BIDDERS: usize = 200;
const FUNDS: i64 = 10_000;

fn bidder(number: usize) -> String {
    format!("bidder{number}@example.com")
}

/// One bid from everybody, all at once. Returns the runs that completed.
async fn bid_together(sagas: &Api, item: &str, amount: impl Fn(usize) -> usize) -> Vec<Value> {
    let bid = |number| json!({"item": item, "bidder": bidder(number), "amount": amount(number)});
    let ids = join_all((0..BIDDERS).map(|number| sagas.start("bid", bid(number)))).await;
    let mut completed = Vec::new();
    for id in ids {
        let run = sagas.finished(&id).await;
        match run["status"].as_str() {
            Some("completed") => completed.push(run),
            _ => assert_eq!(run["reason"]["code"], "too_low", "{run}"),
        }
    }
    completed
}

async fn assert_holds_match(wallet: &Wallet, items: &Value) {
    for bidder in (0..BIDDERS).map(bidder) {
        let leading = items.as_array().unwrap().iter().filter(|item| item["bidder"] == *bidder);
        let held: i64 = leading.map(|item| item["price"].as_i64().unwrap()).sum();
        let expected = json!({"free": FUNDS - held, "held": held, "points": []});
        assert_eq!(wallet.account(&bidder).await, expected, "{bidder}");
    }
}

async fn concurrent_bids_have_one_winner_and_only_winners_funds_are_held() {
    let mut shop = Shop::new().await;
    let (server, sagas) = shop.orchestrator().await;
    let (wallet, auction) = (shop.wallet().await, shop.auction().await);
    for number in 0..BIDDERS {
        wallet.deposit(&bidder(number), FUNDS).await;
    }
    for (item, price) in [("lamp", 1000), ("花瓶", 500), ("rug", 1200)] {
        let run = sagas.play("list-item", json!({"item": item, "price": price})).await;
        assert_eq!(run["status"], "completed", "{run}");
    }

    let winners = bid_together(&sagas, "lamp", |_| 1500).await;
    assert_eq!(winners.len(), 1);
    // Rising bids, so that each leader has their hold released by another's run.
    let opening = sagas.play("bid", json!({"item": "花瓶", "bidder": bidder(0), "amount": 500}));
    assert_eq!(opening.await["status"], "completed");
    bid_together(&sagas, "花瓶", |number| 2000 + number).await;

    let items = auction.get("/items").await;
    assert_eq!(
        items,
        json!([
            {"item": "rug", "price": 1200, "bidder": null},
            {"item": "lamp", "price": 1500, "bidder": winners[0]["input"]["bidder"]},
            {"item": "花瓶", "price": 2199, "bidder": bidder(199)},
        ])
    );
    assert_eq!(auction.get("/items?offset=1&limit=1").await, json!([items[1]]));
    assert_holds_match(&wallet, &items).await;
    server.stop().await;
}
