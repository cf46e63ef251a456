use std::sync::Arc;

use sea_orm::{DatabaseConnection, DbErr};
use serde::Serialize;
use tokio_util::task::AbortOnDropHandle;

use super::catch_up::CatchUp;
use super::copy::{Copies, Question};
use super::set::is_name;
use super::{Entry, SortedSet, table};

/// An entry and its position, counted from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ranked {
    pub position: u64,
    pub entry: Entry,
}

impl Ranked {
    pub(super) fn after(ahead: u64, entries: impl IntoIterator<Item = Entry>) -> Vec<Self> {
        (ahead + 1..).zip(entries).map(|(position, entry)| Self { position, entry }).collect()
    }
}

/// A part of a set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    pub entries: Vec<Ranked>,
    /// How many members the whole set has.
    pub size: u64,
    pub source: Source,
}

/// Who answered. The answer is the same either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Redis,
    Sql,
}

/// Reads sets, and keeps their copies in Redis up to date until its last clone is dropped.
///
/// A read sees every change that committed before it. It takes a connection from the pool, so
/// do not read while holding a transaction.
#[derive(Clone)]
pub struct Follower {
    db: DatabaseConnection,
    redis: Option<(Arc<CatchUp>, Arc<AbortOnDropHandle<()>>)>,
}

impl Follower {
    /// Without a URL every read is from SQL. It does not wait for Redis, which may be down.
    /// `namespace` goes before every key, as it does before Kafka's topics.
    pub fn start(
        db: DatabaseConnection,
        redis_url: Option<&str>,
        namespace: Option<&str>,
    ) -> anyhow::Result<Self> {
        let copies = redis_url.map(|url| Copies::new(url, namespace)).transpose()?;
        let redis = copies.map(|copies| {
            let catch_up = Arc::new(CatchUp::new(db.clone(), copies));
            let running = catch_up.clone();
            let task = tokio::spawn(async move { running.run().await });
            (catch_up, Arc::new(AbortOnDropHandle::new(task)))
        });
        Ok(Self { db, redis })
    }

    /// At most `limit` entries, after the first `offset`.
    pub async fn page(&self, set: &SortedSet, offset: u32, limit: u32) -> Result<Page, DbErr> {
        self.read(&set.name, Question::Page { offset, limit }).await
    }

    /// A page of this member alone, which is empty if the member is not in the set.
    pub async fn rank(&self, set: &SortedSet, member: &str) -> Result<Page, DbErr> {
        if !is_name(member) {
            return self.page(set, 0, 0).await;
        }
        self.read(&set.name, Question::Rank { member }).await
    }

    async fn read(&self, set: &str, question: Question<'_>) -> Result<Page, DbErr> {
        if !is_name(set) {
            return Ok(Page { entries: Vec::new(), size: 0, source: Source::Sql });
        }
        let head = table::head(&self.db, set).await?;
        if let Some((redis, _)) = self.redis.as_ref().filter(|(it, _)| it.copies.is_connected()) {
            match read_copy(redis, set, head, question).await {
                Ok(Some(page)) => return Ok(page),
                Ok(None) => {}
                Err(error) => tracing::warn!(%error, "could not read Redis; answering from SQL"),
            }
        }
        let entries = match question {
            Question::Page { offset, limit } => table::page(&self.db, set, offset, limit).await?,
            Question::Rank { member } => table::rank(&self.db, set, member).await?,
        };
        Ok(Page { entries, size: head.size, source: Source::Sql })
    }
}

async fn read_copy(
    redis: &CatchUp,
    set: &str,
    mut head: table::Head,
    question: Question<'_>,
) -> anyhow::Result<Option<Page>> {
    let mut answer = redis.copies.ask(set, head.stamp, question).await?;
    if answer.is_none()
        && let Some(reached) = redis.if_near(set).await?
    {
        head = reached;
        answer = redis.copies.ask(set, head.stamp, question).await?;
    }
    Ok(answer.map(|entries| Page { entries, size: head.size, source: Source::Redis }))
}
