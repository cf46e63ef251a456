use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use testkit::{Mode, Tap, eventually_eq, in_both_modes};

use crate::wire::Fault::{Delayed, Failing, Rejected, Repeated, Unanswered};
use crate::world::{SEED_MONEY, World, entrant};

in_both_modes!(
    five_hundred_users_race_for_a_hundred_seats,
    seats_and_accounts_agree_whichever_step_goes_wrong,
    a_user_registers_cancels_and_registers_or_is_told_why_not,
    what_is_in_flight_at_the_start_ends_wholly_in_or_wholly_out,
);

const REGISTRATION: [&str; 4] = ["ReserveSeat", "OpenAccount", "EnterBoard", "ConfirmEnrolment"];
const CANCELLATION: [&str; 4] = ["MarkLeaving", "CloseAccount", "LeaveBoard", "ReleaseSeat"];

fn key(id: &str, user: &str) -> String {
    format!("competition/{id}/user/{user}")
}

async fn five_hundred_users_race_for_a_hundred_seats(mode: Mode) {
    let world = World::new(mode).await;
    world.create("cup", json!({"max_entrants": 100})).await;
    let orchestrator = &world.orchestrator;
    let start =
        async |n| orchestrator.start("registration", entrant("cup", &format!("u{n}"))).await;
    let runs: Vec<String> = stream::iter(0..500).map(start).buffer_unordered(100).collect().await;

    let (mut seated, mut refused) = (BTreeSet::new(), 0);
    for run in runs {
        let run = orchestrator.finished(&run).await;
        if run["status"] == "completed" {
            seated.insert(run["input"]["user_id"].as_str().unwrap().to_owned());
        } else {
            assert!(run["status"] == "compensated" && run["reason"]["code"] == "full", "{run}");
            refused += 1;
        }
    }
    assert_eq!((seated.len(), refused), (100, 400));
    assert_eq!(world.members("cup").await, seated);
}

async fn seats_and_accounts_agree_whichever_step_goes_wrong(mode: Mode) {
    let (world, wire) = World::wired(mode, "{timeout: 2s, attempts: 2, backoff: 10ms}").await;
    let orchestrator = &world.orchestrator;
    world.create("cup", json!({"max_entrants": 100})).await;
    // Timeouts are short, so nothing that matters is sent before every service has answered once.
    let first =
        async || orchestrator.play("registration", entrant("cup", "first")).await["status"].clone();
    eventually_eq("a first registration", json!("completed"), first).await;

    let faults = [Rejected, Failing, Repeated, Delayed, Unanswered];
    let mut cases = Vec::new();
    for (command, fault) in REGISTRATION.into_iter().flat_map(|it| faults.map(|fault| (it, fault)))
    {
        let expected = match (command, fault) {
            (_, Repeated) => "completed",
            // Nobody knows whether the pivot happened.
            ("ConfirmEnrolment", Failing | Delayed | Unanswered) => "stuck",
            _ => "compensated",
        };
        cases.push(("registration", vec![(command, fault)], expected));
    }
    for (command, fault) in CANCELLATION.into_iter().flat_map(|it| faults.map(|fault| (it, fault)))
    {
        let expected = match (command, fault) {
            (_, Repeated) => "completed",
            ("MarkLeaving", Rejected) => "compensated",
            _ => "stuck",
        };
        cases.push(("cancellation", vec![(command, fault)], expected));
        if command != "MarkLeaving" {
            let undoing = vec![("ConfirmEnrolment", Rejected), (command, fault)];
            cases.push((
                "registration",
                undoing,
                if fault == Repeated { "compensated" } else { "stuck" },
            ));
        }
    }

    let mut runs = Vec::new();
    for (n, (saga, faults, _)) in cases.iter().enumerate() {
        let user = format!("u{n}");
        if *saga == "cancellation" {
            world.register("cup", &user).await;
        }
        faults.iter().for_each(|(command, fault)| wire.spoil(&key("cup", &user), command, *fault));
        runs.push((orchestrator.start(saga, entrant("cup", &user)).await, user));
    }
    for ((run, _), case) in runs.iter().zip(&cases) {
        orchestrator.until(run, &format!("{case:?}"), |run| run["status"] == case.2).await;
    }
    wire.struck().await;
    // The delayed actions now arrive, after their compensations.
    wire.mend().await;

    let mut expected = BTreeSet::from(["first".to_owned()]);
    for ((run, user), (saga, faults, status)) in runs.into_iter().zip(cases) {
        if status == "stuck" {
            // 409 if a delayed answer has freed it already.
            let (retried, body) =
                orchestrator.post(&format!("/v1/runs/{run}/retry"), json!({})).await;
            assert!([200, 202, 409].contains(&retried), "{body}");
        }
        let completed = orchestrator.finished(&run).await["status"] == "completed";
        assert_eq!(completed, status != "compensated" && faults.len() == 1, "{saga} {faults:?}");
        if completed == (saga == "registration") {
            expected.insert(user);
        }
    }
    world.drained().await;
    assert_eq!(world.members("cup").await, expected);
}

async fn a_user_registers_cancels_and_registers_or_is_told_why_not(mode: Mode) {
    let world = World::new(mode).await;
    let orchestrator = &world.orchestrator;
    let events = Tap::new(&world.backing.kafka, "competition.events");
    world.create("cup", json!({"min_entrants": 2, "max_entrants": 2})).await;
    let mut runs = Vec::new();
    for saga in ["registration", "cancellation", "registration"] {
        runs.push(orchestrator.start(saga, entrant("cup", "ada")).await);
    }
    for run in runs {
        assert_eq!(orchestrator.finished(&run).await["status"], "completed");
    }
    assert_eq!(world.members("cup").await, BTreeSet::from(["ada".into()]));
    assert_eq!(world.account("cup", "ada").await["cash"], SEED_MONEY);
    let events = events.at_least(3).await;
    let types: Vec<_> = events.iter().map(|event| event.headers.get("ce_type").unwrap()).collect();
    assert_eq!(types, ["CompetitionRegistered", "CompetitionCancelled", "CompetitionRegistered"]);

    let refusal = async |saga, id, user| -> Value {
        orchestrator.play(saga, entrant(id, user)).await["reason"]["code"].clone()
    };
    let soon = Utc::now() + TimeDelta::hours(1);
    world.create("later", json!({"max_entrants": 2, "registration_opens_at": soon})).await;
    assert_eq!(refusal("registration", "later", "ada").await, "registration_closed");
    assert_eq!(refusal("registration", "none", "ada").await, "unknown_competition");
    assert_eq!(refusal("registration", "cup", "ada").await, "already_registered");
    assert_eq!(refusal("cancellation", "cup", "bob").await, "not_registered");
    assert_eq!(world.begin("cup").await.1["code"], "too_few_entrants");
    assert_eq!(world.trade("cup", "ada", "buy", 1).await.1["code"], "market_closed");

    world.register("cup", "김 'x'/{y}").await;
    let rank = world.ranking.get("/competitions/cup/board/김 'x'%2F{y}").await;
    assert_eq!((&rank["position"], &rank["nickname"]), (&json!(2), &json!("김 'X'/{Y}")));
    assert_eq!(world.begin("cup").await.0, 200);
    assert_eq!(refusal("registration", "cup", "bob").await, "not_preparing");
    assert_eq!(refusal("cancellation", "cup", "ada").await, "not_preparing");
    assert_eq!(world.members("cup").await.len(), 2);

    let nul = orchestrator.post("/v1/sagas/registration/runs", entrant("cup", "a\0")).await;
    assert_eq!(nul.0, 422);
    assert_eq!(world.begin("a%00").await.0, 404);
    let create = async |id, seats| {
        let new = json!({"id": id, "name": "Cup", "seed_money": 1, "max_entrants": seats});
        world.competition.post("/competitions", new).await.0
    };
    assert_eq!(
        [create("cup", 1).await, create("a/b", 1).await, create("b", 0).await],
        [409, 422, 422]
    );
}

async fn what_is_in_flight_at_the_start_ends_wholly_in_or_wholly_out(mode: Mode) {
    let (world, wire) = World::wired(mode, "{timeout: 1s, attempts: 200, backoff: 1ms}").await;
    let orchestrator = &world.orchestrator;
    world.create("cup", json!({"max_entrants": 100})).await;
    let mut runs = Vec::new();
    for (saga, commands) in [("cancellation", CANCELLATION), ("registration", REGISTRATION)] {
        for command in commands {
            if saga == "cancellation" {
                world.register("cup", command).await;
            }
            wire.spoil(&key("cup", command), command, Delayed);
            runs.push(orchestrator.start(saga, entrant("cup", command)).await);
        }
    }
    wire.spoil(&key("cup", "confirmed"), "ConfirmEnrolment", Unanswered);
    runs.push(orchestrator.start("registration", entrant("cup", "confirmed")).await);
    let confirmed =
        "SELECT user_id FROM enrolments WHERE user_id = 'confirmed' AND status = 'CONFIRMED'";
    world.until_rows("competition", confirmed, 1).await;
    wire.struck().await;

    // These are left to race with the start.
    for n in 0..20 {
        runs.push(orchestrator.start("registration", entrant("cup", &format!("u{n}"))).await);
    }
    assert_eq!(world.begin("cup").await.0, 200);
    // It has to wait for those who are half in.
    let finalization = orchestrator.start("finalization", json!({"competition_id": "cup"})).await;
    orchestrator
        .until(&finalization, "tried again", |run| run["steps"][0]["attempts"].as_u64() > Some(1))
        .await;
    wire.mend().await;

    let mut expected = BTreeSet::new();
    for run in runs {
        let run = orchestrator.finished(&run).await;
        let completed = run["status"] == "completed";
        assert!(completed || run["reason"]["code"] == "not_preparing", "{run}");
        if completed == (run["saga"] == "registration") {
            expected.insert(run["input"]["user_id"].as_str().unwrap().to_owned());
        }
    }
    let held: Vec<_> = expected.iter().filter(|user| !user.starts_with('u')).collect();
    assert_eq!(held, ["MarkLeaving", "confirmed"]);
    assert_eq!(orchestrator.finished(&finalization).await["output"]["entrants"], expected.len());
    assert_eq!(world.members("cup").await, expected);
}
