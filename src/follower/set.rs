use std::collections::HashSet;

use anyhow::ensure;
use sea_orm::ConnectionTrait;

use super::table::{self, Change};
use crate::limits::KEY_BYTES;

/// How many members one statement writes.
const CHUNK: usize = 5_000;

/// A member of a set. The highest score comes first, then the lowest tiebreak, then the member
/// by its bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub member: String,
    pub score: i64,
    pub tiebreak: i64,
}

/// Names a set, and changes it. A set that was never written to is empty.
///
/// Make every change inside a transaction: it locks the set until that ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SortedSet {
    pub(super) name: String,
}

impl SortedSet {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    /// Adds the entries, in place of any with the same member.
    pub async fn put(&self, tx: &impl ConnectionTrait, entries: &[Entry]) -> anyhow::Result<()> {
        self.write(tx, entries.iter().cloned().map(Change::put).collect()).await
    }

    /// Takes the member out, if it is in.
    pub async fn remove(&self, tx: &impl ConnectionTrait, member: &str) -> anyhow::Result<()> {
        self.write(tx, vec![Change::removal(member)]).await
    }

    /// Empties the set. Followed by [`SortedSet::put`], it replaces the set as one change.
    pub async fn clear(&self, tx: &impl ConnectionTrait) -> anyhow::Result<()> {
        check_name(&self.name)?;
        Ok(table::clear(tx, &self.name).await?)
    }

    async fn write(
        &self,
        tx: &impl ConnectionTrait,
        mut changes: Vec<Change>,
    ) -> anyhow::Result<()> {
        check_name(&self.name)?;
        changes.iter().try_for_each(|change| check_name(&change.entry.member))?;
        // One statement cannot write a row twice, so only a member's last change is kept.
        let mut seen = HashSet::with_capacity(changes.len());
        changes.reverse();
        changes.retain(|change| seen.insert(change.entry.member.clone()));
        for chunk in changes.chunks(CHUNK) {
            table::write(tx, &self.name, chunk).await?;
        }
        Ok(())
    }
}

pub(super) fn is_name(name: &str) -> bool {
    name.len() <= KEY_BYTES && !name.contains('\0')
}

fn check_name(name: &str) -> anyhow::Result<()> {
    ensure!(is_name(name), "a set's name or member may have at most {KEY_BYTES} bytes, and no NUL");
    Ok(())
}
