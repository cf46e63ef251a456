use std::cmp::Reverse;
use std::time::Instant;

use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use sagamill::participant::{NewEvent, publish};
use serde_json::{Value, json};
use testkit::{Mode, PATIENCE, Tap, eventually_eq, in_both_modes};

use crate::wire::Fault::{Delayed, Rejected, Unanswered};
use crate::world::{SEED_MONEY, World, list, seed, user_and_total};

in_both_modes!(
    results_are_fixed_once_with_their_tiers,
    a_crash_at_any_point_leaves_one_complete_set_of_results,
    nothing_counts_after_the_freeze_unless_it_is_undone,
);

const PATIENT: &str = "{timeout: 1s, attempts: 200, backoff: 1ms}";
/// Position, entrants, tier.
const TIERS: [(usize, usize, &str); 12] = [
    (1, 3, "RANK_1"),
    (2, 3, "RANK_2"),
    (3, 3, "RANK_3"),
    (4, 4, "TOP_100"),
    (4, 5, "TOP_80"),
    (4, 10, "TOP_40"),
    (4, 39, "TOP_20"),
    (4, 40, "TOP_10"),
    (10, 100, "TOP_10"),
    (11, 100, "TOP_20"),
    (90, 100, "TOP_90"),
    (91, 100, "TOP_100"),
];

fn key(id: &str) -> String {
    format!("competition/{id}")
}

async fn finalize(world: &World, id: &str, source: &str) -> String {
    let input = json!({"competition_id": id, "source": source});
    world.orchestrator.start("finalization", input).await
}

fn standings(rows: &[(&str, i64)]) -> Vec<(String, i64)> {
    rows.iter().map(|(user, total)| ((*user).to_owned(), *total)).collect()
}

/// Checks that the competition is over, with these standings in its results and on its board.
async fn assert_final(world: &World, id: &str, expected: &[(String, i64)]) {
    let results = world.results(id).await;
    assert_eq!(results.iter().map(user_and_total).collect::<Vec<_>>(), expected);
    assert!(results.iter().zip(1..).all(|(result, position)| result["position"] == position));
    assert_eq!(world.board(id).await, expected);
    assert_eq!(world.status(id).await, "FINISHED");
}

fn count(events: &Tap, name: &str, key: &str) -> usize {
    let wanted = events
        .seen()
        .into_iter()
        .filter(|event| event.headers.get("ce_type") == Some(name) && event.key == key.as_bytes());
    // Delivery is at least once, and a repeat has the same id.
    let ids = wanted.map(|event| event.headers.get("ce_id").unwrap().to_owned());
    ids.collect::<std::collections::HashSet<_>>().len()
}

async fn results_are_fixed_once_with_their_tiers(mode: Mode) {
    let world = World::new(mode).await;
    let orchestrator = &world.orchestrator;
    let lifecycle = Tap::new(&world.backing.kafka, "competition.lifecycle");
    let ends_at = Utc::now() + TimeDelta::seconds(1);
    let closes_at = ends_at + TimeDelta::hours(1);
    let timed = json!({"max_entrants": 2, "ends_at": ends_at, "registration_closes_at": closes_at});
    world.create("timed", timed).await;
    let early = orchestrator.finished(&finalize(&world, "timed", "assets").await).await;
    assert_eq!(early["reason"]["code"], "not_started");
    world.register("timed", "zoe").await;
    world.register("timed", "ada").await;
    assert_eq!(world.begin("timed").await.0, 200);

    for entrants in [3, 4, 5, 10, 39, 40, 100] {
        let id = seed(&world.backing, entrants).await;
        let expected = world.board(&id).await;
        let runs = [finalize(&world, &id, "assets").await, finalize(&world, &id, "board").await];
        assert_eq!(orchestrator.finished(&runs[0]).await["output"]["entrants"], entrants);
        assert_eq!(orchestrator.finished(&runs[1]).await["reason"]["code"], "already_finished");
        assert_final(&world, &id, &expected).await;
        let results = world.results(&id).await;
        for (position, _, tier) in TIERS.into_iter().filter(|row| row.1 == entrants) {
            assert_eq!(results[position - 1]["tier"], tier, "{position} of {entrants}");
        }
    }

    // More than one page, from either source.
    for source in ["assets", "board"] {
        let id = seed(&world.backing, 2_100).await;
        let mut expected = world.board(&id).await;
        assert_eq!(expected.len(), 2_100);
        expected.sort_by_key(|(user, total)| (Reverse(*total), user[5..].parse::<u32>().unwrap()));
        orchestrator.until_status(&finalize(&world, &id, source).await, "completed").await;
        assert_final(&world, &id, &expected).await;
    }

    // Nobody asked for this one, and its equal totals go by who registered first.
    eventually_eq("the status", json!("FINISHED"), async || world.status("timed").await).await;
    assert_final(&world, "timed", &standings(&[("zoe", SEED_MONEY), ("ada", SEED_MONEY)])).await;
    assert_eq!(world.ranking.get("/competitions/timed/board/ada").await["tier"], "RANK_2");
    assert_eq!(count(&lifecycle, "CompetitionEnded", "timed"), 1);
    let runs = orchestrator.get(&format!("/v1/runs?key={}", key("timed"))).await;
    assert_eq!(list(&runs["runs"]).len(), 2, "the early run, and the triggered one");
}

async fn a_crash_at_any_point_leaves_one_complete_set_of_results(mode: Mode) {
    let (mut world, wire) = World::wired(mode, PATIENT).await;
    let events = Tap::new(&world.backing.kafka, "competition.events");
    let commands = [
        "StopCompetition",
        "FreezeAccounts",
        "CloseBoard",
        "ValueAccounts",
        "ReadBoard",
        "StageTotals",
        "FixResults",
        "ReplaceBoard",
        "FinishCompetition",
    ];
    // One competition waits before each command, and one after it.
    let mut cases = Vec::new();
    for (command, fault) in commands.into_iter().flat_map(|it| [(it, Delayed), (it, Unanswered)]) {
        let id = seed(&world.backing, 7).await;
        wire.spoil(&key(&id), command, fault);
        cases.push((
            world.board(&id).await,
            id,
            if command == "ReadBoard" { "board" } else { "assets" },
        ));
    }
    let runs = join_all(cases.iter().map(|(_, id, source)| finalize(&world, id, source))).await;
    wire.struck().await;
    world.drained().await;
    for (_, id, _) in &cases {
        assert!([0, 7].contains(&world.results(id).await.len()), "results are whole or absent");
    }

    world.crash().await;
    wire.mend().await;
    for ((expected, id, _), run) in cases.iter().zip(runs) {
        assert_eq!(expected.len(), 7);
        world.orchestrator.until_status(&run, "completed").await;
        assert_final(&world, id, expected).await;
        eventually_eq("announcements", 1, async || {
            count(&events, "CompetitionFinalized", &key(id))
        })
        .await;
    }
    assert!(world.select("ranking", "SELECT competition_id FROM staged_totals").await.is_empty());
}

async fn nothing_counts_after_the_freeze_unless_it_is_undone(mode: Mode) {
    let (world, wire) = World::wired(mode, PATIENT).await;
    let orchestrator = &world.orchestrator;
    world.set_price("ACME", 10).await;
    world.in_play("cup", &["ada", "bob"]).await;
    assert_eq!(world.trade("cup", "bob", "buy", 100).await.1["cash"], SEED_MONEY - 1_000);
    assert_eq!(world.trade("cup", "bob", "buy", 901).await.1["code"], "not_enough_cash");
    assert_eq!(world.trade("cup", "bob", "sell", 101).await.1["code"], "not_enough_shares");
    assert_eq!(world.trade("cup", "bob", "buy", -1).await.0, 422);

    // A finalization that is rejected at its pivot leaves the competition in play.
    wire.spoil(&key("cup"), "FixResults", Rejected);
    orchestrator.until_status(&finalize(&world, "cup", "assets").await, "compensated").await;
    wire.mend().await;
    assert_eq!(world.status("cup").await, "ONGOING");
    assert_eq!(world.results("cup").await, Vec::<Value>::new());
    world.set_price("ACME", 12).await;
    let live = standings(&[("bob", SEED_MONEY + 200), ("ada", SEED_MONEY)]);
    eventually_eq("the live board", live, async || world.board("cup").await).await;

    // Ada buys until the freeze stops her. The price then moves before anything is valued.
    wire.spoil(&key("cup"), "ValueAccounts", Delayed);
    let buy = async || {
        let (mut bought, began) = (0, Instant::now());
        loop {
            assert!(began.elapsed() < PATIENCE, "the market never closed");
            match world.trade("cup", "ada", "buy", 1).await {
                (200, _) => bought += 1,
                (_, refusal) if refusal["code"] == "not_enough_cash" => {}
                (_, refusal) => break assert_eq!(refusal["code"], "market_closed"),
            }
        }
        bought
    };
    assert_eq!(world.trade("cup", "ada", "buy", 1).await.0, 200);
    let (first, second, run) = tokio::join!(buy(), buy(), finalize(&world, "cup", "assets"));
    world.set_price("ACME", 500).await;
    wire.struck().await;
    wire.mend().await;
    orchestrator.until_status(&run, "completed").await;
    assert_eq!(world.account("cup", "ada").await["holdings"]["ACME"], 1 + first + second);
    assert_eq!(world.trade("cup", "bob", "sell", 100).await.1["code"], "market_closed");

    // A live total that is published only now still reaches the ranking service.
    let late = json!({"competition_id": "cup", "totals": [[1, 777_777]]});
    let late = NewEvent::new("asset.events", "cup", "AccountsValued", late);
    publish(&world.backing.connect("asset").await, late).await.unwrap();
    world.until_rows("ranking", "SELECT user_id FROM entrants WHERE total = 777777", 1).await;
    assert_final(&world, "cup", &standings(&[("bob", SEED_MONEY + 200), ("ada", SEED_MONEY)]))
        .await;
}
