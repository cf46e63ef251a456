use reqwest::Method;
use sagamill::message::{Failure, Outcome};
use serde_json::{Value, json};
use testkit::{Mode, eventually_eq, in_both_modes};

use super::{ORDER, PAYOUT, status, stuck_payout};
use crate::fixtures::World;

in_both_modes!(
    a_bulk_order_touches_only_what_was_previewed,
    runs_are_counted_at_their_steps,
    a_history_can_be_followed,
    each_filter_pages_through_its_own_runs,
);

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

async fn a_bulk_order_touches_only_what_was_previewed(mode: Mode) {
    let world = World::new(mode, &[PAYOUT]).await;
    world.stand_in(&["stock"]);
    let bank = world.puppet("bank");
    let first = stuck_payout(&world, &bank, "a", "closed").await;
    let changed = stuck_payout(&world, &bank, "b", "closed").await;
    let other = stuck_payout(&world, &bank, "c", "frozen").await;

    let stuck = world.get("/v1/stuck").await;
    assert_eq!((&stuck["runs"], &stuck["sampled"]), (&json!(3), &json!(false)));
    assert_eq!(each(&stuck["groups"], "runs"), [2, 1]);
    let cause = &stuck["groups"][0]["cause"];
    assert_eq!(
        *cause,
        json!({"saga": "payout", "step": "pay", "kind": "rejected", "code": "closed"})
    );
    let preview =
        world.get("/v1/stuck/abandon?saga=payout&step=pay&kind=rejected&code=closed").await;
    assert_eq!(each(&preview["runs"], "id"), [&changed, &first].map(String::as_str));

    let later = stuck_payout(&world, &bank, "d", "closed").await;
    world.post(&format!("/v1/runs/{changed}/retry"), json!({})).await;
    bank.reject(&bank.expect("Pay").await, "frozen").await;
    world.until(&changed, "frozen", |run| run["reason"]["code"] == "frozen").await;
    let order = json!({"cause": cause, "runs": [first, changed, first], "note": "written off"});
    let (_, outcome) = world.post("/v1/stuck/abandon", order).await;
    assert_eq!(outcome["applied"], json!([first]));
    assert_eq!(each(&outcome["refused"], "id"), [changed.as_str()]);
    assert_eq!(status(&world, &first).await, "abandoned");
    for id in [&changed, &other, &later] {
        assert_eq!(status(&world, id).await, "stuck");
    }
    let audit = &world.get("/v1/audit").await["actions"][0];
    assert_eq!((&audit["target"], &audit["note"]), (&json!(first), &json!("written off")));

    let unanswered = world.start("payout", json!({"id": "e"})).await;
    bank.answer(&bank.expect("Pay").await, Outcome::Error(Failure::new("down", ""))).await;
    world.until_status(&unanswered, "stuck").await;
    for (force, is_refused) in [(false, true), (true, false)] {
        let path =
            format!("/v1/stuck/resolve?saga=payout&step=pay&kind=error&code=down&force={force}");
        assert_eq!(world.get(&path).await["runs"][0]["refusal"].is_string(), is_refused);
    }
    let too_many = json!({"cause": cause, "runs": vec![later; 501]});
    assert_eq!(world.post("/v1/stuck/retry", too_many).await.0, 422);
}

async fn runs_are_counted_at_their_steps(mode: Mode) {
    let nap = "saga: nap\nsteps: [{step: doze, sleep: 1h}]";
    let world = World::new(mode, &[ORDER, nap]).await;
    world.stand_in(&["stock"]);
    let (bank, post) = (world.puppet("bank"), world.puppet("post"));
    world.start("order", json!({"id": "undone"})).await;
    bank.succeed(&bank.expect("Charge").await, json!({})).await;
    post.reject(&post.expect("Ship").await, "no").await;
    for key in ["a", "b", "b"] {
        world.start("order", json!({"id": key})).await;
    }
    let expected = json!({"charge": {"running": 2, "compensating": 1, "stuck": 0}});
    let look = async || world.get("/v1/sagas/order/steps").await["steps"].take();
    eventually_eq("the counts", expected, look).await;

    for _ in 0..51 {
        futures::future::join_all((0..10).map(|_| world.start("nap", json!({})))).await;
    }
    let figures = async || {
        let counts = world.get("/v1/sagas/nap/steps").await;
        json!([counts["runs"], counts["sampled"], counts["steps"]["doze"]["running"]])
    };
    eventually_eq("a sample", json!([510, true, 500]), figures).await;
}

async fn a_history_can_be_followed(mode: Mode) {
    let world = World::new(mode, &[PAYOUT]).await;
    world.stand_in(&["stock"]);
    let id = stuck_payout(&world, &world.puppet("bank"), "a", "closed").await;
    let after = async |page: &Value| {
        let cursor = page["resume_cursor"].as_str().unwrap();
        world.get(&format!("/v1/runs/{id}/history?cursor={cursor}")).await
    };
    let nothing = after(&world.get(&format!("/v1/runs/{id}/history")).await).await;
    assert_eq!(nothing["history"], json!([]));
    world.post(&format!("/v1/runs/{id}/abandon"), json!({})).await;
    assert_eq!(each(&after(&nothing).await["history"], "kind"), ["operator", "status"]);
}

async fn each_filter_pages_through_its_own_runs(mode: Mode) {
    let world = World::new(mode, &[ORDER, PAYOUT]).await;
    let mut ids = Vec::new();
    for (saga, key) in
        [("order", "a"), ("payout", "b"), ("order", "b"), ("payout", "b"), ("order", "c")]
    {
        ids.push(json!(world.start(saga, json!({"id": key})).await));
    }
    for (filter, expected) in [
        ("", vec![4, 3, 2, 1, 0]),
        ("saga=payout", vec![3, 1]),
        ("status=running", vec![4, 1, 0]),
        ("saga=order&status=queued", vec![2]),
        ("key=b", vec![3, 2, 1]),
        ("key=b&saga=payout&status=queued", vec![3]),
        ("key=bb", vec![]),
    ] {
        let (mut found, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(at) = cursor {
            let page = world.get(&format!("/v1/runs?limit=2&cursor={at}&{filter}")).await;
            found.extend(each(&page["runs"], "id").into_iter().cloned());
            cursor = page["next_cursor"].as_str().map(String::from);
        }
        let expected: Vec<_> = expected.into_iter().map(|index| ids[index].clone()).collect();
        assert_eq!(found, expected, "{filter}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_file_is_sent_only_to_a_browser_without_its_copy() {
    let world = World::new(Mode::Embedded, &[ORDER]).await;
    let request = || world.request(Method::GET, "/assets/main.js");
    let first = request().send().await.unwrap();
    assert_eq!(first.headers()["content-type"], "text/javascript; charset=utf-8");
    for (tag, status) in [(first.headers()["etag"].to_str().unwrap(), 304), ("\"older\"", 200)] {
        assert_eq!(request().header("if-none-match", tag).send().await.unwrap().status(), status);
    }
}
