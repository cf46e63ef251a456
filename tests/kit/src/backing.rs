use std::net::TcpListener;
use std::path::Path;
use std::sync::atomic::{AtomicU16, Ordering};

use parking_lot::Mutex;
use sagamill::kafka::{EmbeddedBroker, KafkaSettings};
use sea_orm::{ConnectionTrait, DatabaseConnection};
use tempfile::TempDir;
use uuid::Uuid;

use crate::open;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// SQLite and the embedded broker.
    Embedded,
    /// The servers of `scripts/with-services`.
    Real,
}

/// A variable that `scripts/with-services` sets.
pub fn service(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set: run under scripts/with-services"))
}

/// A loopback port that nothing listens on. It is below the range that the system hands out, so
/// it stays free while a server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = (std::process::id() % 40) as u16 * 500;
    loop {
        let port = 10_000 + (first + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// Databases, a Kafka namespace and a folder that belong to one test.
pub struct Backing {
    pub mode: Mode,
    /// Unique to the test. It is the Kafka namespace, and serves as a prefix in Redis.
    pub name: String,
    pub kafka: KafkaSettings,
    folder: TempDir,
    databases: Mutex<Vec<String>>,
    _broker: Option<EmbeddedBroker>,
}

impl Backing {
    /// In embedded mode, the broker runs inside the test.
    pub async fn new(mode: Mode) -> Self {
        match mode {
            Mode::Real => Self::on(mode, service("SAGAMILL_KAFKA_BROKERS"), None),
            Mode::Embedded => {
                let broker = EmbeddedBroker::start(0).await.unwrap();
                Self::on(mode, broker.address().to_string(), Some(broker))
            }
        }
    }

    /// For a test that brings its own broker, such as the one in `sagamill dev`.
    pub fn with_brokers(mode: Mode, brokers: String) -> Self {
        Self::on(mode, brokers, None)
    }

    fn on(mode: Mode, brokers: String, broker: Option<EmbeddedBroker>) -> Self {
        let name = format!("t{}", &Uuid::new_v4().simple().to_string()[..10]);
        let kafka = KafkaSettings {
            namespace: Some(name.clone()),
            partitions: 2,
            ..KafkaSettings::new(brokers)
        };
        Self {
            mode,
            name,
            kafka,
            folder: TempDir::new().unwrap(),
            databases: Mutex::default(),
            _broker: broker,
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The URL of the test's database of this name, which is created empty on first use.
    pub async fn database(&self, name: &str) -> String {
        if self.mode == Mode::Embedded {
            return format!("sqlite://{}/{name}.db", self.folder().display());
        }
        let name = format!("{}_{name}", self.name);
        if !self.databases.lock().contains(&name) {
            administer(format!("CREATE DATABASE {name}")).await;
            self.databases.lock().push(name.clone());
        }
        let mut url = url::Url::parse(&service("SAGAMILL_DATABASE_URL")).unwrap();
        url.set_path(&name);
        url.into()
    }

    /// A connection of the test's own to that database.
    pub async fn connect(&self, name: &str) -> DatabaseConnection {
        open(&self.database(name).await).await
    }

    /// The variables that point a child process at the test's broker.
    pub fn kafka_env(&self) -> [(&'static str, String); 3] {
        [
            ("SAGAMILL_KAFKA_BROKERS", self.kafka.kafka_brokers.clone()),
            ("SAGAMILL_NAMESPACE", self.name.clone()),
            ("SAGAMILL_PARTITIONS", self.kafka.partitions.to_string()),
        ]
    }
}

async fn administer(sql: String) {
    let db = open(&service("SAGAMILL_DATABASE_URL")).await;
    db.execute_unprepared(&sql).await.unwrap();
    db.close().await.unwrap();
}

impl Drop for Backing {
    fn drop(&mut self) {
        let databases = std::mem::take(&mut *self.databases.lock());
        let clean = move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            for name in databases {
                runtime.block_on(administer(format!("DROP DATABASE {name} WITH (FORCE)")));
            }
        };
        let _ = std::thread::spawn(clean).join();
    }
}
