//! Starts whichever services a test needs.

use std::path::{Path, PathBuf};
use std::process::Command;

use sagamill::definition::Definition;
use sagamill::kafka::Kafka;
use sagamill::outbox::{Delivery, ServiceRelay};
use sagamill::participant::{CancellationToken, DatabaseSettings, connect};
use sagamill::probe::{Patience, Report, Sample, Target, probe};
use sagamill::server::{Server, ServerSettings};
use sea_orm::DatabaseConnection;
use serde_json::{Value, json};
use testkit::{Api, Backing, Mode, Process, eventually, free_port, service};

pub const ADA: &str = "ada@example.com";

pub fn folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Shop {
    /// Before `backing`, so that they end before their databases go.
    processes: Vec<Process>,
    stop: CancellationToken,
    pub backing: Backing,
}

impl Shop {
    pub async fn new() -> Self {
        let backing = Backing::new(Mode::Real).await;
        Self { processes: Vec::new(), stop: CancellationToken::new(), backing }
    }

    pub fn kafka(&self) -> Kafka {
        Kafka::new(self.backing.kafka.clone()).unwrap()
    }

    pub async fn db(&self, name: &str) -> DatabaseConnection {
        connect(&DatabaseSettings::new(self.backing.database(name).await, 2)).await.unwrap()
    }

    fn spawn(&mut self, mut command: Command) {
        command.envs(self.backing.kafka_env());
        self.processes.push(Process::spawn(command));
    }

    pub async fn orchestrator(&self) -> (Server, Api) {
        let settings = ServerSettings {
            sagas: folder().join("sagas"),
            listen: ([127, 0, 0, 1], 0).into(),
            ..Default::default()
        };
        let database = DatabaseSettings::new(self.backing.database("sagamill").await, 4);
        let server = Server::start(settings, database, self.backing.kafka.clone()).await.unwrap();
        let api = Api::new(server.address());
        (server, api)
    }

    pub async fn wallet(&mut self) -> Wallet {
        let database = self.backing.database("wallet").await;
        Wallet(self.rust("wallet", ("SAGAMILL_DATABASE_URL", database), "/accounts/x").await)
    }

    pub async fn auction(&mut self) -> Api {
        let redis = ("SAGAMILL_REDIS_URL", service("SAGAMILL_REDIS_URL"));
        self.rust("auction", redis, "/items").await
    }

    async fn rust(&mut self, name: &str, store: (&str, String), ready: &str) -> Api {
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Process::command(env!("CARGO_BIN_EXE_shop"));
        command.args([name, "--listen", &address]).envs([store]);
        self.spawn(command);
        let (api, kafka) = (Api::new(address), self.kafka());
        api.answers(ready).await;
        kafka.await_topics(&[format!("{name}.commands")]).await;
        api
    }

    /// The Java service, and the relay that `sagamill relay` runs beside it.
    pub async fn stock(&mut self) -> Api {
        let (port, jar) = (free_port(), build("stock").await);
        let url = url::Url::parse(&self.backing.database("stock").await).unwrap();
        let (host, database) = (url.host_str().unwrap(), &url[url::Position::AfterHost..]);
        let mut command = Process::command("java");
        command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar"]).arg(jar).envs([
            ("SERVER_PORT", &*port.to_string()),
            ("SPRING_DATASOURCE_URL", &format!("jdbc:postgresql://{host}{database}")),
            ("SPRING_DATASOURCE_USERNAME", url.username()),
            ("SPRING_DATASOURCE_PASSWORD", url.password().unwrap_or_default()),
            ("SPRING_DATASOURCE_HIKARI_MAXIMUMPOOLSIZE", "3"),
        ]);
        self.spawn(command);
        let api = Api::new(format!("127.0.0.1:{port}"));
        let listening = async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok();
        eventually("the stock service", listening).await;
        let db = self.db("stock").await;
        let relay = ServiceRelay::new(db, self.kafka(), Delivery::default(), &self.stop);
        tokio::spawn(async move { relay.run().await });
        api
    }

    /// The Python service, and an SMTP server for it.
    pub async fn mail(&mut self) -> Mailbox {
        let (port, programs) = (free_port(), build("mail").await.join("bin"));
        let mut smtp = Process::command(programs.join("python"));
        smtp.args(["-u", "-m", "aiosmtpd", "--nosetuid", "--listen", &format!("127.0.0.1:{port}")]);
        let mut command = Process::command(programs.join("shop-mail"));
        command.env("MAIL_DATABASE_URL", self.backing.database("mail").await);
        command.env("MAIL_SMTP_HOST", "127.0.0.1").env("MAIL_SMTP_PORT", port.to_string());
        self.spawn(command);
        Mailbox(Process::spawn(smtp))
    }

    /// Probes a step of one of the shop's sagas with its example.
    pub async fn probe(&self, saga: &str, step: &str) -> Report {
        let text = std::fs::read_to_string(folder().join(format!("sagas/{saga}.yaml"))).unwrap();
        let definition = Definition::parse(saga, &text).unwrap();
        let sample = Sample::from_saga(definition, Some(step), None).unwrap();
        run_probe(&sample, Target::Kafka(self.backing.kafka.clone())).await
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

pub async fn run_probe(sample: &Sample, target: Target) -> Report {
    let patience = Patience { reply: testkit::PATIENCE, ..Patience::default() };
    probe(sample, target, patience, &CancellationToken::new()).await.unwrap()
}

async fn build(service: &str) -> PathBuf {
    let script = folder().join("build");
    let built = tokio::process::Command::new(script).arg(service).output().await.unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    String::from_utf8(built.stdout).unwrap().trim().into()
}

pub async fn register_pens(stock: &Api, free: u32) -> u16 {
    stock.post("/products", json!({"sku": "pen", "name": "Fountain pen", "free": free})).await.0
}

pub struct Wallet(Api);

impl Wallet {
    pub async fn deposit(&self, customer: &str, amount: i64) {
        let path = format!("/accounts/{customer}/deposits");
        assert_eq!(self.0.post(&path, json!({"amount": amount})).await.0, 204);
    }

    pub async fn account(&self, customer: &str) -> Value {
        self.0.get(&format!("/accounts/{customer}")).await
    }
}

pub struct Mailbox(Process);

impl Mailbox {
    /// Waits for a mail with this subject, and returns all subjects so far.
    pub async fn subjects_up_to(&self, last: &str) -> Vec<String> {
        let look = async || {
            let log = self.text();
            let subjects = log.lines().filter_map(|line| line.strip_prefix("Subject: "));
            let subjects: Vec<String> = subjects.map(String::from).collect();
            let whole = log.matches("END MESSAGE").count() == subjects.len();
            (whole && subjects.iter().any(|subject| subject == last)).then_some(subjects)
        };
        eventually(last, look).await
    }

    pub fn text(&self) -> String {
        self.0.log()
    }
}
