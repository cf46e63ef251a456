//! Tokens, roles, sign-in, foreign sites, and the record of who did what.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use testkit::{Api, Backing, Mode, in_both_modes};

use crate::api::{APPROVAL, ECHO};
use crate::fixtures::{Node, World, sagamill, write_sagas};

in_both_modes!(operators_are_recorded_by_name);

pub const READ: &str = "read-secret-0123456789";
pub const START: &str = "start-secret-0123456789";
pub const OPERATE: &str = "operate-secret-0123456789";

pub async fn guarded(mode: Mode, sagas: &[&str]) -> World {
    let tokens =
        [format!("read:{READ}"), format!("shop:start:{START}"), format!("Анна:operate:{OPERATE}")];
    World::with(mode, sagas, |settings| {
        settings.access.token = tokens.map(|it| it.parse().unwrap()).into()
    })
    .await
}

async fn status(request: RequestBuilder) -> u16 {
    Api::send(request).await.0
}

#[tokio::test]
async fn every_route_in_the_document_needs_its_role() {
    let world = guarded(Mode::Embedded, &[ECHO]).await;
    let document = world.get("/openapi.json").await;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let needed = match (method.as_str(), path.as_str()) {
                (_, "/healthz" | "/readyz" | "/openapi.json")
                | ("post" | "delete", "/v1/session") => 0,
                ("get", _) => 2,
                (_, "/v1/sagas/{saga}/runs" | "/v1/events") => 3,
                _ => 4,
            };
            let secrets =
                [None, Some("unknown-secret-0123456789"), Some(READ), Some(START), Some(OPERATE)];
            for (rank, secret) in secrets.into_iter().enumerate() {
                let request = world.request(method.to_uppercase().parse().unwrap(), path);
                let status =
                    status(secret.into_iter().fold(request, RequestBuilder::bearer_auth)).await;
                let refusal = (rank < needed).then_some(if rank < 2 { 401 } else { 403 });
                assert_eq!(
                    Some(status).filter(|it| [401, 403].contains(it)),
                    refusal,
                    "{method} {path} {secret:?}"
                );
                assert!(
                    operation["responses"][status.to_string()].is_object(),
                    "{method} {path} {status}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_sign_in_works_on_every_node_with_the_token() {
    let (one, other) =
        tokio::join!(guarded(Mode::Embedded, &[ECHO]), guarded(Mode::Embedded, &[ECHO]));
    assert_eq!(one.post("/v1/session", json!({"token": "wrong"})).await.0, 401);
    let (status_of_misfit, problem) =
        one.post("/v1/session", json!({"token": 1234567890123456_u64})).await;
    assert!(status_of_misfit == 422 && !problem.to_string().contains("123456"), "{problem}");

    let response = one
        .request(Method::POST, "/v1/session")
        .json(&json!({"token": START}))
        .send()
        .await
        .unwrap();
    let (cookie, attributes) =
        response.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(
        attributes.contains("HttpOnly")
            && attributes.contains("SameSite=Strict")
            && !cookie.contains(START)
    );
    let with = |method, path, cookie: &str| {
        other.request(method, path).header("Cookie", format!("theme=é; {cookie}").into_bytes())
    };
    let (_, caller) = Api::send(with(Method::GET, "/v1/session", cookie)).await;
    assert_eq!(caller, json!({"name": "shop", "role": "start", "signed_in": true}));
    assert_eq!(status(with(Method::POST, "/v1/gaps/skip", cookie)).await, 403);
    assert_eq!(status(with(Method::GET, "/v1/runs", &cookie.replacen('=', "=9", 1))).await, 401);
    assert_eq!(
        status(with(Method::GET, "/v1/runs", cookie).header("Origin", "http://127.0.0.1:1")).await,
        403
    );
    assert_eq!(
        status(with(Method::GET, "/v1/runs", cookie).header("Host", "sagas.example")).await,
        200
    );

    let response = with(Method::DELETE, "/v1/session", cookie).send().await.unwrap();
    assert!(
        response.headers()["set-cookie"]
            .to_str()
            .unwrap()
            .starts_with("sagamill_session=; Path=/; Max-Age=0")
    );
}

#[tokio::test]
async fn foreign_sites_are_refused() {
    let public = "https://sagas.example".parse().ok();
    let world =
        World::with(Mode::Embedded, &[ECHO], |settings| settings.access.public_url = public).await;
    let cases = [
        ("Origin", world.base.as_str(), 202),
        ("Origin", "https://sagas.example", 202),
        ("Host", "localhost:9000", 202),
        ("Host", "[::1]:9000", 202),
        ("Host", "sagas.example", 202),
        ("Origin", "https://other.example", 403),
        ("Origin", "http://sagas.example", 403),
        ("Origin", "null", 403),
        ("Host", "other.example", 403),
        ("Host", "127.0.0.1.other.example", 403),
    ];
    for (name, value, expected) in cases {
        let request = world.request(Method::POST, "/v1/sagas/echo/runs").header(name, value);
        let (status, body) = Api::send(request.json(&json!({"key": "k"}))).await;
        assert_eq!(
            (status, body["field"].as_str()),
            (expected, (expected == 403).then_some(name)),
            "{value}"
        );
    }
    assert_eq!(world.get("/v1/runs").await["runs"].as_array().unwrap().len(), 5);
    let response = world.request(Method::GET, "/").send().await.unwrap();
    assert_eq!(response.headers()["x-content-type-options"], "nosniff");
    assert!(
        response.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .contains("frame-ancestors 'none'")
    );
}

async fn operators_are_recorded_by_name(mode: Mode) {
    let world = guarded(mode, &[APPROVAL]).await;
    let post = async |path: &str, body: Value| {
        Api::send(world.request(Method::POST, path).bearer_auth(OPERATE).json(&body)).await
    };
    let get =
        async |path: &str| Api::send(world.request(Method::GET, path).bearer_auth(READ)).await.1;
    let id = post("/v1/sagas/approval/runs", json!({"key": "k"})).await.1["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        post(&format!("/v1/runs/{id}/cancel"), json!({"note": "asked by the customer"})).await.0,
        200
    );
    assert_eq!(
        post(&format!("/v1/runs/{id}/abandon"), json!({"force": true, "note": "\0"})).await.0,
        409
    );

    let history = get(&format!("/v1/runs/{id}/history")).await;
    let orders: Vec<_> = history["history"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|entry| entry.get("operator"))
        .collect();
    assert_eq!(
        orders,
        [&json!({"verb": "cancel", "by": "Анна", "note": "asked by the customer", "force": false})]
    );
    let newest = get("/v1/audit?limit=1").await;
    let older = get(&format!("/v1/audit?cursor={}", newest["next_cursor"].as_str().unwrap())).await;
    let told = |page: &Value| {
        json!(["by", "action", "target", "force", "outcome"].map(|it| &page["actions"][0][it]))
    };
    assert_eq!(told(&newest), json!(["Анна", "abandon", id, true, "refused"]));
    assert_eq!(told(&older), json!(["Анна", "cancel", id, false, "done"]));
    assert_eq!(
        (&older["actions"][0]["note"], &older["next_cursor"]),
        (&json!("asked by the customer"), &Value::Null)
    );
}

#[tokio::test]
async fn unsafe_settings_are_refused_without_repeating_a_secret() {
    let backing = Backing::new(Mode::Embedded).await;
    write_sagas(backing.folder(), &[ECHO]);
    std::fs::write(backing.folder().join("value.toml"), "token = ['hunter2-0123456789:operate']")
        .unwrap();
    std::fs::write(backing.folder().join("syntax.toml"), "token = operate:hunter2-0123456789")
        .unwrap();
    let cases: [(&[&str], &str); 9] = [
        (&["--listen", "0.0.0.0:0"], "needs a token"),
        (&["--token", "operate:hunter2"], "at least 16"),
        (&["--token", "hunter2-0123456789"], "[NAME:]ROLE:SECRET"),
        (&["--token", "admin:hunter2-0123456789"], "read, start or operate"),
        (&["--token", "read:hunter2 0123456789"], "without spaces"),
        (&["--token", "read:hunter2-0123456789,operate:hunter2-0123456789"], "same secret"),
        (&["--otlp-endpoint", "me:hunter2@127.0.0.1"], "http://"),
        (&["--config", "value.toml"], "read, start or operate"),
        (&["--config", "syntax.toml"], "syntax.toml:1"),
    ];
    for (args, words) in cases {
        // Should a check let it through, this database still keeps it from serving.
        let output =
            sagamill(&backing, &["serve", "--database-url", "none:"]).args(args).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && said.contains(words) && !said.contains("hunter2"),
            "{args:?}: {said}"
        );
    }
}

#[tokio::test]
async fn secrets_reach_neither_the_logs_nor_the_api() {
    let backing = Backing::new(Mode::Embedded).await;
    write_sagas(backing.folder(), &[crate::fixtures::BENCHMARK]);
    let nobody = format!("127.0.0.1:{}", testkit::free_port());
    let secrets = [
        ("SAGAMILL_TOKEN", "operate:hunter2-0123456789".to_owned()),
        ("SAGAMILL_PARTICIPANT_URL", format!("seats=http://me:hunter2@{nobody}/?key=hunter2")),
        ("SAGAMILL_PARTICIPANT_HEADER", "seats=X-Key: hunter2".into()),
        ("SAGAMILL_OTLP_ENDPOINT", format!("http://me:hunter2@{nobody}/?key=hunter2")),
        ("SAGAMILL_OTLP_HEADER", "X-Key=hunter2".into()),
        ("SAGAMILL_DATABASE_URL", backing.database("orchestrator").await),
    ];
    let mut command = sagamill(&backing, &["serve", "--log-format", "json"]);
    command.envs(secrets.clone()).env("RUST_LOG", "info,sagamill=trace");
    let node = Node::spawn(command).ready().await;
    let call = async |method, path: &str, body: Value| {
        Api::send(node.request(method, path).bearer_auth("hunter2-0123456789").json(&body)).await.1
    };
    let run = call(Method::POST, "/v1/sagas/benchmark/runs", json!({"playerId": "p"})).await;
    assert_eq!(
        (&run["open"][0]["over_http"], &run["open"][0]["topic"]),
        (&json!(true), &Value::Null)
    );
    let mut seen =
        call(Method::POST, "/v1/session", json!({"token": "hunter2-0123456789"})).await.to_string();
    seen += &node.post("/v1/session", json!({"token": "hunter2"})).await.1.to_string();
    testkit::eventually("a failed export", async || {
        node.process.log().contains("export spans").then_some(())
    })
    .await;
    let run = format!("/v1/runs/{}", run["id"].as_str().unwrap());
    for path in
        [&run, &format!("{run}/history"), "/v1/sagas", "/v1/stats", "/metrics", "/openapi.json"]
    {
        seen += &call(Method::GET, path, json!({})).await.to_string();
    }
    let help = sagamill(&backing, &["serve", "--help"]).envs(secrets).output().unwrap().stdout;
    let log = node.process.log();
    for text in [&seen, &log, &String::from_utf8(help).unwrap()] {
        assert!(!text.contains("hunter2"), "{text}");
    }
    for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        assert!(
            serde_json::from_str::<Value>(line).is_ok_and(|it| it["message"].is_string()),
            "{line}"
        );
    }
}
