//! Participants that take their commands over HTTP.

use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use parking_lot::Mutex;
use serde_json::{Value, json};
use testkit::{Mode, in_both_modes};

use crate::fixtures::World;

in_both_modes!(statuses_map_to_outcomes_and_secrets_stay_out_of_the_api);

const SAGA: &str = r#"
saga: pay
defaults: {timeout: 1s, attempts: 2, backoff: 10ms}
steps:
  - {step: 결제, participant: bank, action: Charge, compensation: Refund, headers: {Idempotency-Key: mine}}
output: ${steps["결제"]}
"#;

type Seen = Arc<Mutex<Vec<(String, actix_web::http::header::HeaderMap)>>>;

async fn bank(request: HttpRequest, body: web::Bytes, seen: web::Data<Seen>) -> HttpResponse {
    seen.lock().push((request.path().into(), request.headers().clone()));
    let input: Value = serde_json::from_slice(&body).unwrap_or_default();
    match input["status"].as_u64().filter(|_| request.path() == "/v2/Charge") {
        None => HttpResponse::NoContent().finish(),
        Some(0) => std::future::pending().await,
        Some(status) => HttpResponse::build(StatusCode::from_u16(status as u16).unwrap())
            .insert_header(("location", "/elsewhere"))
            .body(input["body"].as_str().unwrap_or_default().to_owned()),
    }
}

async fn statuses_map_to_outcomes_and_secrets_stay_out_of_the_api(mode: Mode) {
    let seen = Seen::default();
    let data = web::Data::new(seen.clone());
    let server =
        HttpServer::new(move || App::new().app_data(data.clone()).default_service(web::to(bank)));
    let server = server.workers(1).disable_signals().bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v2/?key=s3cret", server.addrs()[0]);
    let server = server.run();
    let handle = server.handle();
    tokio::spawn(server);
    let world = World::with(mode, &[SAGA], |settings| {
        settings.engine.participant_url = vec![("bank".into(), url)];
        settings.engine.participant_header =
            vec![("bank".into(), "Authorization: Bearer s3cret".into())];
        settings.engine.participant_rejects =
            vec![("bank".into(), "402, 409".into()), ("bank".into(), "422".into())];
    })
    .await;

    let done = world.play("pay", json!({"status": 201, "body": r#"{"receipt":7}"#})).await;
    assert_eq!(done["output"], json!({"receipt": 7}));
    let (path, headers) = seen.lock().remove(0);
    assert_eq!(path, "/v2/Charge");
    assert_eq!(headers.get("authorization").unwrap(), "Bearer s3cret");
    assert_eq!(headers.get("ce-sagastep").unwrap(), "%EA%B2%B0%EC%A0%9C");
    assert!(
        headers.get_all("idempotency-key").eq(headers.get_all("ce-id"))
            && headers.contains_key("ce-id")
    );
    assert_eq!(world.play("pay", json!({"status": 200, "body": "OK"})).await["output"], "OK");

    let calls = || {
        seen.lock().drain(..).map(|(path, _)| path[4..].to_owned()).collect::<Vec<_>>().join(" ")
    };
    calls();
    for (status, kind, code, expected) in [
        (402, "rejected", "poor", "Charge"),
        (202, "error", "poor", "Charge Charge Refund"),
        (307, "error", "poor", "Charge Charge Refund"),
        (500, "error", "poor", "Charge Charge Refund"),
        (0, "timeout", "timeout", "Charge Charge Refund"),
    ] {
        let run = world
            .play(
                "pay",
                json!({"status": status, "body": r#"{"code":"poor","message":"no funds"}"#}),
            )
            .await;
        assert_eq!(
            (&run["reason"]["kind"], &run["reason"]["code"], calls().as_str()),
            (&json!(kind), &json!(code), expected),
            "{status}"
        );
    }

    handle.stop(false).await;
    let stuck = world.until_status(&world.start("pay", json!({})).await, "stuck").await;
    assert_eq!(stuck["reason"]["code"], "unreachable");
    assert!(!stuck.to_string().contains("s3cret"));
}
