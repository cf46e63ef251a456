//! The four parts as processes, and a look into the services' tables.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use reqwest::Method;
use sagamill::kafka::{GroupProgress, Kafka};
use sagamill::message::command_topic;
use sea_orm::DatabaseConnection;
use serde_json::{Value, json};
use testkit::{Api, Backing, Mode, Process, eventually, eventually_eq, free_port, rows, service};

use crate::wire::Wire;

pub const SERVICES: [&str; 3] = ["competition", "asset", "ranking"];
pub const SEED_MONEY: i64 = 10_000;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The binary, run from the repository's root with a pool of one.
pub fn command(backing: &Backing) -> Command {
    let mut command = Process::command(env!("CARGO_BIN_EXE_competition"));
    command.current_dir(repository()).env("SAGAMILL_POOL_SIZE", "1");
    command.env("SAGAMILL_NAMESPACE", &backing.name);
    command
}

/// `competition serve PART`, not yet started, and where it will listen.
pub async fn part(backing: &Backing, name: &str) -> (Command, Api) {
    let (mut command, address) = (command(backing), format!("127.0.0.1:{}", free_port()));
    command.args(["serve", name, "--listen", &address, "--instance", "only"]);
    command.envs(backing.kafka_env()).env("SAGAMILL_DATABASE_URL", backing.database(name).await);
    if backing.mode == Mode::Real {
        command.env("SAGAMILL_REDIS_URL", service("SAGAMILL_REDIS_URL"));
    }
    (command, Api::new(address))
}

/// Loads a competition that is in play, and returns its id.
pub async fn seed(backing: &Backing, entrants: usize) -> String {
    let mut command = command(backing);
    command.args(["seed", "--entrants", &entrants.to_string(), "--data-dir"]).arg(backing.folder());
    for name in SERVICES {
        let url = backing.database(name).await;
        command.envs((backing.mode == Mode::Real).then_some(("SAGAMILL_DATABASE_URL", url)));
    }
    let output = tokio::process::Command::from(command).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} should be a list"))
}

pub fn entrant(id: &str, user: &str) -> Value {
    json!({"competition_id": id, "user_id": user, "nickname": user.to_uppercase()})
}

pub struct World {
    pub orchestrator: Api,
    pub competition: Api,
    pub asset: Api,
    pub ranking: Api,
    processes: Vec<Process>,
    databases: Vec<DatabaseConnection>,
    pub backing: Backing,
}

impl World {
    pub async fn new(mode: Mode) -> Self {
        Self::start(Backing::new(mode).await, |_| {}).await
    }

    /// With a wire in the way of every command, and this `defaults:` in each saga file.
    pub async fn wired(mode: Mode, defaults: &str) -> (Self, Wire) {
        let backing = Backing::new(mode).await;
        let (wire, sagas) = (Wire::new(&backing.kafka).await, backing.folder().join("sagas"));
        std::fs::create_dir(&sagas).unwrap();
        for name in ["registration.yaml", "cancellation.yaml", "finalization.yaml"] {
            let text = std::fs::read_to_string(repository().join("sagas").join(name)).unwrap();
            let own = text.lines().find_map(|line| line.strip_prefix("defaults: ")).unwrap();
            std::fs::write(sagas.join(name), text.replace(own, defaults)).unwrap();
        }
        let detours = Wire::detours(&backing.kafka);
        let adjust = |orchestrator: &mut Command| {
            orchestrator.env("SAGAMILL_SAGAS", &sagas).env("SAGAMILL_TOPIC", &detours);
        };
        (Self::start(backing, adjust).await, wire)
    }

    async fn start(backing: Backing, adjust_orchestrator: impl Fn(&mut Command)) -> Self {
        let (mut processes, mut apis, mut databases) = (Vec::new(), Vec::new(), Vec::new());
        for name in SERVICES.into_iter().chain(["orchestrator"]) {
            let (mut command, api) = part(&backing, name).await;
            if name == "orchestrator" {
                adjust_orchestrator(&mut command);
            }
            processes.push(Process::spawn(command));
            apis.push(api);
        }
        for (name, api) in SERVICES.into_iter().zip(&apis) {
            api.answers("/healthz").await;
            databases.push(backing.connect(name).await);
        }
        let [competition, asset, ranking, orchestrator] = apis.try_into().ok().unwrap();
        orchestrator.answers("/readyz").await;
        Self { orchestrator, competition, asset, ranking, processes, databases, backing }
    }

    /// kill -9 for all four, and then starts them again.
    pub async fn crash(&mut self) {
        self.processes.iter_mut().for_each(Process::kill);
        self.processes.iter_mut().for_each(Process::restart);
        for api in [&self.competition, &self.asset, &self.ranking, &self.orchestrator] {
            api.answers("/healthz").await;
        }
    }

    /// Waits until each service has worked off the commands that were sent before now.
    pub async fn drained(&self) {
        let kafka = Kafka::new(self.backing.kafka.clone()).unwrap();
        for name in SERVICES {
            let progress = GroupProgress::new(&kafka, name, &command_topic(name)).unwrap();
            let look = async || {
                let ends = progress.ends().await.ok()?;
                Some(ends.beyond(&progress.read(&ends).await.ok()?))
            };
            eventually_eq("commands that are waiting", Some(0), look).await;
        }
    }

    pub async fn create(&self, id: &str, mut fields: Value) {
        (fields["id"], fields["name"]) = (id.into(), id.into());
        fields["seed_money"] = SEED_MONEY.into();
        let (status, body) = self.competition.post("/competitions", fields).await;
        assert_eq!(status, 201, "{body}");
    }

    pub async fn register(&self, id: &str, user: &str) {
        let run = self.orchestrator.play("registration", entrant(id, user)).await;
        assert_eq!(run["status"], "completed", "{run}");
    }

    pub async fn begin(&self, id: &str) -> (u16, Value) {
        self.competition.post(&format!("/competitions/{id}/start"), json!({})).await
    }

    /// A competition in play, whose users registered in this order and can trade.
    pub async fn in_play(&self, id: &str, users: &[&str]) {
        self.create(id, json!({"max_entrants": users.len()})).await;
        for user in users {
            self.register(id, user).await;
        }
        assert_eq!(self.begin(id).await.0, 200);
        let market = async || self.account(id, users[0]).await["market"].clone();
        eventually_eq("the market", json!("OPEN"), market).await;
    }

    pub async fn status(&self, id: &str) -> Value {
        self.competition.get(&format!("/competitions/{id}")).await["status"].clone()
    }

    pub async fn account(&self, id: &str, user: &str) -> Value {
        self.asset.get(&format!("/competitions/{id}/accounts/{user}")).await
    }

    pub async fn set_price(&self, symbol: &str, price: i64) {
        assert_eq!(self.asset.post("/prices", json!({symbol: price})).await.0, 200);
    }

    pub async fn trade(&self, id: &str, user: &str, side: &str, quantity: i64) -> (u16, Value) {
        let order = json!({"side": side, "symbol": "ACME", "quantity": quantity});
        self.asset.post(&format!("/competitions/{id}/accounts/{user}/trades"), order).await
    }

    /// Users and totals, best first.
    pub async fn board(&self, id: &str) -> Vec<(String, i64)> {
        self.pages(id, "board", "standings").await.iter().map(user_and_total).collect()
    }

    pub async fn results(&self, id: &str) -> Vec<Value> {
        self.pages(id, "results", "results").await
    }

    async fn pages(&self, id: &str, route: &str, field: &str) -> Vec<Value> {
        let mut all = Vec::new();
        loop {
            let path = format!("/competitions/{id}/{route}?limit=1000&offset={}", all.len());
            match Api::send(self.ranking.request(Method::GET, &path)).await {
                (200, page) if !list(&page[field]).is_empty() => {
                    all.extend_from_slice(list(&page[field]))
                }
                (200 | 404, _) => return all,
                other => panic!("{path}: {other:?}"),
            }
        }
    }

    /// The first column, which is text, of what the query finds in that service's database.
    pub async fn select(&self, service: &str, sql: &str) -> Vec<String> {
        let db = &self.databases[SERVICES.iter().position(|name| *name == service).unwrap()];
        rows(db, sql).await
    }

    /// Waits until the query finds this many rows.
    pub async fn until_rows(&self, service: &str, sql: &str, count: usize) {
        eventually(sql, async || (self.select(service, sql).await.len() >= count).then_some(()))
            .await;
    }

    /// Who is in, having checked that seats, accounts and the board all say the same.
    pub async fn members(&self, id: &str) -> BTreeSet<String> {
        let seats = async |service, table| {
            let sql = format!("SELECT user_id || '#' || seat FROM {table} competition_id = '{id}'");
            BTreeSet::from_iter(self.select(service, &sql).await)
        };
        let enrolled = seats("competition", "enrolments WHERE").await;
        let confirmed = seats("competition", "enrolments WHERE status = 'CONFIRMED' AND").await;
        assert_eq!(confirmed, enrolled, "confirmed and held seats");
        assert_eq!(seats("asset", "accounts WHERE").await, enrolled, "accounts and seats");
        assert_eq!(seats("ranking", "entrants WHERE").await, enrolled, "entrants and seats");
        let competition = self.competition.get(&format!("/competitions/{id}")).await;
        assert_eq!(competition["seats_taken"], enrolled.len());
        let users = enrolled.iter().map(|it| it.rsplit_once('#').unwrap().0.to_owned()).collect();
        let board = self.board(id).await.into_iter().map(|(user, _)| user);
        assert_eq!(board.collect::<BTreeSet<_>>(), users, "the board and seats");
        users
    }
}

pub fn user_and_total(row: &Value) -> (String, i64) {
    (row["user_id"].as_str().unwrap().into(), row["total"].as_i64().unwrap())
}
