//! How many runs each saga has in each status, kept exact by the commits that change them.

use std::collections::BTreeMap;

use sea_orm::{ConnectionTrait, DbErr};

use crate::machine::Status;
use crate::sql::{self, Query, Rows, query};

#[derive(Default)]
pub(super) struct Shifts<'a>(BTreeMap<(&'a str, Status), i64>);

impl<'a> Shifts<'a> {
    pub(super) fn add(&mut self, saga: &'a str, status: Status, runs: i64) {
        *self.0.entry((saga, status)).or_default() += runs;
    }

    pub(super) fn apply(self, slot: i64) -> Query<'static> {
        let shifts: Vec<_> = self.0.into_iter().filter(|(_, runs)| *runs != 0).collect();
        query(
            "INSERT INTO sagamill_counts AS c (saga, status, slot, runs, arrived)
             SELECT saga, status, $1, runs, CASE WHEN runs > 0 THEN runs ELSE 0 END
             FROM {rows} WHERE true ORDER BY n
             ON CONFLICT (saga, status, slot) DO UPDATE
             SET runs = c.runs + excluded.runs, arrived = c.arrived + excluded.arrived",
        )
        .bind(slot)
        .rows(
            Rows::of(&shifts)
                .text("saga", |((saga, _), _)| *saga)
                .text("status", |((_, status), _)| <&str>::from(status))
                .int("runs", |(_, runs)| *runs),
        )
    }
}

/// Each saga and status that has runs.
pub(crate) async fn read(db: &impl ConnectionTrait) -> Result<Vec<(String, Status, i64)>, DbErr> {
    let rows: Vec<(String, String, i64)> = query(
        "SELECT saga, status, CAST(sum(runs) AS bigint) FROM sagamill_counts
         GROUP BY saga, status HAVING sum(runs) > 0 ORDER BY saga, status",
    )
    .all(db)
    .await?;
    rows.into_iter()
        .map(|(saga, status, runs)| Ok((saga, status.parse().map_err(sql::corrupt)?, runs)))
        .collect()
}

/// Every run that was ever accepted, pruned or not, by the status that it has or ended in.
pub(crate) async fn ever(db: &impl ConnectionTrait) -> Result<BTreeMap<Status, i64>, DbErr> {
    let rows: Vec<(String, i64, i64)> = query(
        "SELECT status, CAST(sum(runs) AS bigint), CAST(sum(arrived) AS bigint)
         FROM sagamill_counts GROUP BY status ORDER BY status",
    )
    .all(db)
    .await?;
    let read = |(status, runs, arrived): (String, i64, i64)| {
        let status: Status = status.parse().map_err(sql::corrupt)?;
        Ok((status, if status.is_final() { arrived } else { runs }))
    };
    rows.into_iter().map(read).collect()
}
