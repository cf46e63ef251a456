//! The sets as Redis holds them. Every operation but `stamp` names the stamp that it expects,
//! and does nothing if the copy has another.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, Script, ToRedisArgs};

use super::table::{Change, MODULUS, Stamp};
use super::{Entry, Ranked};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The most that a Redis which hangs adds to a read. Later reads do not wait for it at all.
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(500);
/// A copy that has not changed for this long leaves Redis, until it is next read.
const KEEP: Duration = Duration::from_secs(24 * 60 * 60);

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("copy.lua")));

/// What a reader wants to know.
#[derive(Clone, Copy)]
pub(super) enum Question<'a> {
    Page { offset: u32, limit: u32 },
    Rank { member: &'a str },
}

pub(super) struct Copies {
    client: Client,
    prefix: String,
    /// Dropped on any error. Only [`Copies::connect`] makes another, so no reader waits for that.
    connection: Mutex<Option<MultiplexedConnection>>,
}

impl Copies {
    pub(super) fn new(url: &str, namespace: Option<&str>) -> anyhow::Result<Self> {
        // The cause is left out, since it may repeat the password.
        let client = Client::open(url).map_err(|_| {
            anyhow!("the Redis URL should read redis://[USER:PASSWORD@]HOST[:PORT], or rediss://")
        })?;
        let prefix = namespace.map_or_else(String::new, |namespace| format!("{namespace}."));
        Ok(Self { client, prefix, connection: Mutex::default() })
    }

    pub(super) fn is_connected(&self) -> bool {
        self.connection.lock().is_some()
    }

    pub(super) async fn connect(&self) -> anyhow::Result<()> {
        if !self.is_connected() {
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(Some(CONNECT_TIMEOUT))
                .set_response_timeout(Some(RESPONSE_TIMEOUT));
            let mut connection =
                self.client.get_multiplexed_async_connection_with_config(&config).await?;
            // A server that hangs still accepts connections.
            SCRIPT.load_async(&mut connection).await?;
            *self.connection.lock() = Some(connection);
        }
        Ok(())
    }

    async fn call<T: FromRedisValue>(
        &self,
        set: &str,
        operation: &str,
        expected: Stamp,
        arguments: impl ToRedisArgs,
    ) -> anyhow::Result<T> {
        let mut connection = self.connection.lock().clone().context("Redis is not connected")?;
        let key = |part| format!("{}sagamill:{{{set}}}:{part}", self.prefix);
        let mut call = SCRIPT.key(key("order"));
        call.key(key("members"));
        call.arg(operation).arg(format!("{} {}", expected.version, expected.checksum));
        let answer = call.arg(arguments).invoke_async(&mut connection).await;
        Ok(answer.inspect_err(|_| *self.connection.lock() = None)?)
    }

    pub(super) async fn stamp(&self, set: &str) -> anyhow::Result<Stamp> {
        let stamp: String = self.call(set, "stamp", Stamp::default(), "").await?;
        let (version, checksum) = stamp.split_once(' ').context("a stamp has two parts")?;

        Ok(Stamp { version: version.parse()?, checksum: checksum.parse()? })
    }

    pub(super) async fn discard(&self, set: &str, expected: Stamp) -> anyhow::Result<()> {
        self.call(set, "discard", expected, "").await
    }

    /// Moves the copy on to `version`.
    pub(super) async fn apply(
        &self,
        set: &str,
        expected: Stamp,
        version: i64,
        changes: &[(i64, Change)],
    ) -> anyhow::Result<()> {
        let changes: Vec<(i64, String)> =
            changes.iter().map(|(_, change)| (change.mark, place(&change.entry))).collect();
        self.call(set, "apply", expected, (version, MODULUS, KEEP.as_secs(), changes)).await
    }

    pub(super) async fn ask(
        &self,
        set: &str,
        expected: Stamp,
        question: Question<'_>,
    ) -> anyhow::Result<Option<Vec<Ranked>>> {
        let answer: Option<(u64, Vec<String>)> = match question {
            Question::Page { limit: 0, .. } => self.call(set, "page", expected, (1, 0)).await?,
            Question::Page { offset, limit } => {
                let last = u64::from(offset) + u64::from(limit) - 1;
                self.call(set, "page", expected, (offset, last)).await?
            }
            Question::Rank { member } => self.call(set, "rank", expected, member).await?,
        };
        Ok(answer.and_then(|(ahead, places)| {
            let entries: Option<Vec<Entry>> = places.iter().map(|place| entry(place)).collect();
            Some(Ranked::after(ahead, entries?))
        }))
    }
}

/// Text whose bytes sort in the set's order. Flipping all but the sign bit puts high scores
/// first, and flipping the sign bit alone puts low tiebreaks first.
fn place(entry: &Entry) -> String {
    format!("{:016x}{:016x}{}", entry.score ^ i64::MAX, entry.tiebreak ^ i64::MIN, entry.member)
}

fn entry(place: &str) -> Option<Entry> {
    let number = |at| Some(u64::from_str_radix(place.get(at..at + 16)?, 16).ok()? as i64);
    let (score, tiebreak) = (number(0)? ^ i64::MAX, number(16)? ^ i64::MIN);
    Some(Entry { member: place.get(32..)?.into(), score, tiebreak })
}
