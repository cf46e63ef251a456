//! Participants with known flaws, which the probe must find and no others.

use std::collections::HashMap;
use std::sync::Mutex;

use actix_web::http::StatusCode;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use sagamill::inbox::{Delivery, Entry, Ruling};
use sagamill::kafka::{Kafka, Receipt, Subscription};
use sagamill::message::{Command, Failure, Json, Outcome, Phase, Record, Sequence, header};
use sagamill::participant::CancellationToken;
use sagamill::probe::{Report, Rule, Sample, Target};
use testkit::{Backing, Mode};

use crate::shop::run_probe;

testkit::in_both_modes!(
    no_inbox_fails_on_all_but_the_happy_path,
    de_duplicating_by_id_fails_on_order_and_give_ups,
    wrong_addressing_fails_only_on_that,
);

/// Hands out numbered tickets, and takes them back.
#[derive(Default)]
struct Tickets {
    issued: u32,
    out: HashMap<String, u32>,
    inbox: HashMap<String, Entry>,
}

impl Tickets {
    fn naively(&mut self, run: &str, phase: Phase) -> Outcome {
        let held = self.out.entry(run.into()).or_default();
        match phase {
            Phase::Action => (*held, self.issued) = (*held + 1, self.issued + 1),
            Phase::Compensation if *held > 0 => *held = 0,
            Phase::Compensation => return Outcome::Rejected(Failure::new("unknown", "no ticket")),
        }
        Outcome::Succeeded(Json::encode(&self.issued).unwrap())
    }

    fn properly(&mut self, run: &str, delivery: Delivery) -> Option<Outcome> {
        match self.inbox.entry(run.into()).or_default().rule(delivery) {
            Ruling::Drop => None,
            Ruling::Reply(outcome) => Some(outcome),
            Ruling::Run => {
                let outcome = self.naively(run, delivery.phase);
                self.inbox.get_mut(run).unwrap().record(delivery, &outcome);
                Some(outcome)
            }
        }
    }
}

fn sample() -> Sample {
    Sample::new("tickets", "Issue", Some("TakeBack"), Json::empty())
}

async fn probe_on_kafka(mode: Mode, mut answer: impl FnMut(Command) -> Option<Record>) -> Report {
    let (backing, topics) = (Backing::new(mode).await, vec!["tickets.commands".to_owned()]);
    let (kafka, stop) = (Kafka::new(backing.kafka.clone()).unwrap(), CancellationToken::new());
    kafka.await_topics(&topics).await;
    let serve =
        Subscription::new("tickets", topics).run(&kafka, &stop, |record, receipt: Receipt| {
            if let Some(reply) = answer(Command::read(record).unwrap()) {
                tokio::spawn(kafka.send_reply(&reply));
            }
            receipt.finish();
        });
    let sample = sample();
    tokio::select! {
        report = run_probe(&sample, Target::Kafka(backing.kafka.clone())) => report,
        () = serve => unreachable!("nothing stops it"),
    }
}

const BROKEN_WITH_NO_INBOX: [Rule; 7] = [
    Rule::DuplicateAction,
    Rule::GiveUpAfterAction,
    Rule::DuplicateCompensation,
    Rule::EarlyCompensation,
    Rule::LateAction,
    Rule::GiveUpBeforeAction,
    Rule::StaleSequence,
];

async fn no_inbox_fails_on_all_but_the_happy_path(mode: Mode) {
    let mut tickets = Tickets::default();
    let answer =
        |command: Command| Some(command.reply(&tickets.naively(&command.run, command.phase)));
    let report = probe_on_kafka(mode, answer).await;
    assert_eq!(report.failed(), BROKEN_WITH_NO_INBOX, "{report}");
    assert!(report.to_string().contains("saw: first succeeded 1, then succeeded 2"), "{report}");
    assert_eq!(tickets.out.values().sum::<u32>(), 0, "the probe should undo what it did");
}

async fn de_duplicating_by_id_fails_on_order_and_give_ups(mode: Mode) {
    let (mut tickets, mut seen) = (Tickets::default(), HashMap::new());
    let answer = |command: Command| {
        let handle = || tickets.naively(&command.run, command.phase);
        Some(command.reply(seen.entry(command.id.clone()).or_insert_with(handle)))
    };
    let report = probe_on_kafka(mode, answer).await;
    assert_eq!(report.failed(), BROKEN_WITH_NO_INBOX[3..], "{report}");
}

async fn wrong_addressing_fails_only_on_that(mode: Mode) {
    let mut tickets = Tickets::default();
    let answer = |command: Command| {
        let Command { sequence, phase, give_up, .. } = command;
        let delivery = Delivery { sequence, phase, give_up, external: false };
        let mut reply = command.reply(&tickets.properly(&command.run, delivery)?);
        reply.key = command.run.into();
        reply.headers.push(header::RUN, command.id);
        Some(reply)
    };
    let report = probe_on_kafka(mode, answer).await;
    assert_eq!(report.failed(), [Rule::ReplyKey, Rule::ReplyHeaders], "{report}");
}

async fn answer_over_http(
    request: HttpRequest,
    tickets: web::Data<Mutex<Tickets>>,
) -> HttpResponse {
    let header = |name| request.headers().get(name).map_or("", |value| value.to_str().unwrap());
    let delivery = Delivery {
        sequence: Sequence(header("ce-sequence").parse().unwrap()),
        phase: header("ce-sagaphase").parse().unwrap(),
        give_up: header("ce-sagagiveup") == "true",
        external: false,
    };
    let (run, mut tickets) = (header("ce-sagarun"), tickets.lock().unwrap());
    let outcome = match header("x-style") {
        "proper" => tickets.properly(run, delivery),
        _ => Some(tickets.naively(run, delivery.phase)),
    };
    let status = match outcome {
        Some(Outcome::Succeeded(_)) => StatusCode::OK,
        Some(_) => StatusCode::UNPROCESSABLE_ENTITY,
        None => StatusCode::CONFLICT,
    };
    HttpResponse::build(status).body(outcome.as_ref().map(Outcome::body).unwrap_or_default())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn http_participants_are_held_to_the_same_rules() {
    let tickets = web::Data::new(Mutex::new(Tickets::default()));
    let app = move || {
        let route = web::post().to(answer_over_http);
        App::new().app_data(tickets.clone()).route("/saga/{type:Issue|TakeBack}", route)
    };
    let server = HttpServer::new(app).workers(1).disable_signals().bind("127.0.0.1:0").unwrap();
    let (address, server) = (server.addrs()[0], server.run());
    let handle = server.handle();
    tokio::spawn(server);
    let probe = async |path: &str, style: &str| {
        let url = format!("http://{address}/{path}");
        let headers = vec![format!("X-Style: {style}")];
        run_probe(&sample(), Target::Http { url, headers, rejects: None }).await
    };

    let proper = probe("saga", "proper").await;
    assert!(proper.passed() && proper.not_undone.is_empty(), "{proper}");
    assert_eq!(probe("saga", "naive").await.failed(), BROKEN_WITH_NO_INBOX);
    assert_eq!(probe("elsewhere", "proper").await.failed(), [Rule::Action]);
    handle.stop(false).await;
}
