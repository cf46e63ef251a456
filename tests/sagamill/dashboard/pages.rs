use sagamill::message::{Failure, Outcome, REPLY_TOPIC, Record};
use serde_json::json;
use testkit::{Mode, eventually};

use super::browser::{Browser, ENTER, ESCAPE};
use super::{ORDER, PAYOUT, status, stuck_payout};
use crate::fixtures::{World, event};

const MARKUP: &str = "<img src=x onerror=alert(1)><u>&amp;";
const CONFIRM: &str = "dialog [type=submit]";
const PAGES: [&str; 7] = ["", "sagas", "sagas/order", "runs", "stuck", "messages", "audit"];

async fn visit(sagas: &[&str]) -> (World, Browser) {
    let world = World::new(Mode::Embedded, sagas).await;
    world.stand_in(&["stock"]);
    let browser = Browser::on(&world).await;
    (world, browser)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn a_run_started_from_the_form_is_seen_to_compensate() {
    let (world, browser) = visit(&[ORDER]).await;
    let (bank, post) = (world.puppet("bank"), world.puppet("post"));
    browser.open("").await;
    browser.sees("main", "No runs yet").await;
    browser.click("main a[href='#/sagas']").await;
    browser.click("a.saga").await;
    browser.enter("[name=amount]", "-1").await;
    browser.click("#start [type=submit]").await;
    browser.until("document.activeElement.matches('[name=amount][aria-invalid]')").await;
    let digits = "12345678901234567890.10";
    browser.enter("[name=amount]", digits).await;
    browser.click(".choice [aria-pressed=false]").await;
    browser
        .until(&format!("document.querySelector('[name=json]').value.includes('{digits}')"))
        .await;
    browser.click("#start [type=submit]").await;

    let charge = bank.expect("Charge").await;
    assert!(charge.data.as_str().contains(digits));
    browser.sees("#data", digits).await;
    browser.sees(".situation", "bank.commands").await;
    bank.succeed(&charge, json!({})).await;
    post.reject(&post.expect("Ship").await, "no_address").await;
    browser.sees(".situation", "Undoing, because ship was rejected").await;
    browser.sees(".step[data-status=compensating]", "charge").await;
    browser.sees(".lane[data-state=pending]", "Release").await;

    let refund = bank.expect("Refund").await;
    bank.answer(&refund, Outcome::Error(Failure::new("down", "the bank is closed"))).await;
    for text in ["the bank is closed", "1 of 3", "Next retry", "0 of 2 undone"] {
        browser.sees(".situation", text).await;
    }
    let countdown = "document.querySelector('.countdown').textContent";
    let before = browser.evaluate(countdown).await;
    browser.until(&format!("{countdown} !== {before}")).await;

    bank.succeed(&refund, json!({})).await;
    browser.sees(".situation", "2 of 2 undone").await;
    browser.sees(".heading .pill", "compensated").await;
    browser.sees(".step[data-status=compensated]", "reserve").await;
    browser.assert_quiet_console(&[422]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn stuck_runs_are_repaired_singly_and_in_bulk() {
    let (world, browser) = visit(&[PAYOUT]).await;
    let bank = world.puppet("bank");
    let mut ids = Vec::new();
    for key in ["a", "b", "c"] {
        ids.push(stuck_payout(&world, &bank, key, "closed").await);
    }
    let queued = world.start("payout", json!({"id": "a"})).await;
    browser.open(&format!("runs/{queued}")).await;
    browser.sees(".situation", &ids[0]).await;
    world.post(&format!("/v1/runs/{queued}/cancel"), json!({})).await;

    browser.open(&format!("runs/{}", ids[0])).await;
    browser.click("[data-verb=resolve]").await;
    browser.enter("[name=note]", "paid by cheque").await;
    browser.enter("[name=data]", r#"{"cheque": 9007199254740993}"#).await;
    browser.click(CONFIRM).await;
    browser.sees(".situation", "Completed").await;
    browser.sees("#log", "paid by cheque").await;
    assert_eq!(world.run(&ids[0]).await["steps"][1]["data"]["cheque"], 9007199254740993_u64);

    browser.open("sagas/payout").await;
    browser.sees("[data-step=pay] .badge", "2").await;
    browser.open("stuck").await;
    browser.click("[data-verb=retry]").await;
    browser.sees("dialog", "This touches 2 runs").await;
    let later = stuck_payout(&world, &bank, "d", "closed").await;
    browser.click(CONFIRM).await;
    for _ in &ids[1..] {
        bank.succeed(&bank.expect("Pay").await, json!({})).await;
    }
    for id in &ids[1..] {
        world.until_status(id, "completed").await;
    }
    assert_eq!(status(&world, &later).await, "stuck");
    browser.sees(".tally", "1").await;
    browser.open("audit").await;
    browser.sees("table", "paid by cheque").await;
    browser.assert_quiet_console(&[]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn markup_is_shown_as_text_and_fits_a_narrow_screen() {
    let (world, browser) = visit(&[PAYOUT, &format!("{ORDER}description: '{MARKUP}'")]).await;
    let (bank, key) = (world.puppet("bank"), format!("{MARKUP}{}", "k".repeat(200)));
    let id = stuck_payout(&world, &bank, &key, MARKUP).await;
    world.post(&format!("/v1/runs/{id}/cancel"), json!({"note": MARKUP})).await;
    let unreadable = Record { topic: REPLY_TOPIC.into(), key: key.into(), ..Record::default() };
    world.kafka().send(&unreadable).await.unwrap();
    let metrics = json!({"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": false});
    let narrow = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics});
    browser.call("/goog/cdp/execute", narrow).await;

    let run = format!("runs/{id}");
    let places =
        [(&*run, "h1"), (&run, ".error"), (&run, ".lane-error"), (&run, "#log"), (&run, "#data")];
    for (page, place) in places.into_iter().chain(PAGES[1..].iter().map(|page| (*page, "main"))) {
        browser.open(page).await;
        browser.sees(place, MARKUP).await;
        let elements =
            browser.evaluate("document.querySelectorAll('main :is(img, u)').length").await;
        assert_eq!(elements, 0, "{page}");
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(overflow).await, 0, "{page}");
    }
    browser.assert_quiet_console(&[]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn the_keyboard_alone_finds_and_repairs_a_run() {
    let (world, browser) = visit(&[PAYOUT]).await;
    let bank = world.puppet("bank");
    let id = stuck_payout(&world, &bank, "a/b&c", "closed").await;
    browser.open("").await;
    browser.tab_to("#pages [href='#/runs']").await;
    browser.press(ENTER).await;
    browser.tab_to("[name=key]").await;
    browser.press(&format!("a/b&c{ENTER}")).await;
    browser.until("location.hash.includes('key=a%2Fb%26c')").await;
    browser.tab_to("td a").await;
    // A refresh of the list leaves the focus where it is.
    stuck_payout(&world, &bank, "other", "closed").await;
    world.start("payout", json!({"id": "a/b&c"})).await;
    browser.sees("table", "queued").await;
    browser.press(ENTER).await;
    browser.sees(".crumbs", &id).await;

    browser.tab_to("[data-verb=abandon]").await;
    browser.press(&format!("{ENTER}{ESCAPE}")).await;
    browser.until("!document.querySelector('dialog')").await;
    assert_eq!(status(&world, &id).await, "stuck");
    browser.press(&format!("{ENTER}written off{ENTER}")).await;
    browser.sees(".situation", "Abandoned").await;

    browser.open(&format!("runs?key={id}")).await;
    browser.sees("#log", "written off").await;
    browser.assert_quiet_console(&[]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn a_token_signs_in_with_its_role() {
    let tokens = ["ada:operate:ada-0123456789abcdef", "bob:read:bob-0123456789abcdef"];
    let with_tokens = |settings: &mut sagamill::server::ServerSettings| {
        settings.access.token = tokens.map(|token| token.parse().unwrap()).into()
    };
    let world = World::with(Mode::Embedded, &[ORDER], with_tokens).await;
    let browser = Browser::on(&world).await;
    browser.open("sagas/order").await;
    browser.enter("[name=token]", &format!("wrong{ENTER}")).await;
    browser.sees("main", "The token is not known").await;
    browser.enter("[name=token]", &format!("bob-0123456789abcdef{ENTER}")).await;
    browser.sees("#start [type=submit]:disabled", "Start run").await;

    browser.click("[aria-label='Sign out']").await;
    browser.enter("[name=token]", &format!("ada-0123456789abcdef{ENTER}")).await;
    browser.click("#start [type=submit]").await;
    browser.click("[data-verb=cancel]").await;
    browser.click(CONFIRM).await;
    browser.sees("#log", "ada ordered cancel").await;

    let forget = json!({"cmd": "Network.clearBrowserCookies", "params": {}});
    browser.call("/goog/cdp/execute", forget).await;
    browser.sees("h1", "Sign in").await;
    browser.assert_quiet_console(&[401]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn a_gap_is_skipped_and_its_late_event_replayed() {
    let note = "saga: note\ntrigger: {event: Noted, topic: notes, from: earliest}\nsteps: [{step: doze, sleep: 1h}]";
    let (world, browser) = visit(&[note]).await;
    let kafka = world.kafka();
    let send =
        async |number| kafka.send(&event("notes", "k", number, "Noted", json!({}))).await.unwrap();
    send(1).await;
    send(4).await;
    browser.open("messages").await;
    browser.sees("#gaps", "2 to 3").await;
    browser.click("#gaps button").await;
    browser.click(CONFIRM).await;
    browser.sees("#gaps", "No stream has a gap").await;

    for (number, button) in [(2, "first-child"), (3, "last-child")] {
        send(number).await;
        browser.click(&format!("#parked .tools button:{button}")).await;
        browser.click(CONFIRM).await;
        browser.sees("#parked", "Nothing is parked").await;
    }
    browser.open("sagas/note").await;
    browser.sees("[data-step=doze] .badge", "3").await;
    browser.assert_quiet_console(&[]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn a_long_loop_is_one_lane_and_an_older_run_keeps_its_diagram() {
    let pages = "saga: pages\nsteps:\n  - {step: copy, participant: stock, action: Copy, compensation: none, for_each: '${range(2500)}', concurrency: 256}";
    let (mut world, browser) = visit(&[pages]).await;
    let id = world.start("pages", json!({})).await;
    browser.open(&format!("runs/{id}")).await;
    browser.sees(".lane", "2,500 of 2,500").await;
    browser.sees(".situation", "Completed").await;
    let elements = browser.evaluate("document.querySelectorAll('*').length").await;
    assert!(elements.as_u64().unwrap() < 2000, "{elements} elements");
    browser.assert_quiet_console(&[]).await;

    browser.open("runs").await;
    world.shut_down().await;
    browser.sees("#trouble", "not answering").await;
    crate::fixtures::write_sagas(world.backing.folder(), &[&pages.replace("copy", "move")]);
    world.launch().await;
    browser.until("!document.querySelector('#trouble p')").await;
    browser.call("/refresh", json!({})).await;
    browser.click("td a").await;
    browser.sees(".step[data-status=succeeded] .name", "copy").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Chromium and chromedriver"]
async fn a_hidden_tab_asks_for_nothing() {
    let (world, browser) = visit(&[ORDER]).await;
    browser.open("runs").await;
    browser.sees("main", "No runs yet").await;
    browser.call("/window/minimize", json!({})).await;
    browser.until("document.hidden").await;
    let hidden_at = browser.evaluate("performance.now()").await;
    world.start("order", json!({"id": "unseen"})).await;
    // The server's own sampling marks off more than one round of the page's polling.
    let points = async || world.get("/v1/stats").await["series"].as_array().unwrap().len();
    let first = points().await;
    eventually("three more points", async || (points().await >= first + 3).then_some(())).await;
    let requests = format!(
        "performance.getEntriesByType('resource').filter(it => it.startTime > {hidden_at}).length"
    );
    assert_eq!(browser.evaluate(&requests).await, 0);
    browser.call("/window/maximize", json!({})).await;
    browser.sees("table", "unseen").await;
}
