//! Runs without their data, which cost the same to read however much they hold.

use sea_orm::DbErr;

use crate::engine::Engine;
use crate::machine::{Run, RunId};
use crate::sql;
use crate::store::runs;

/// Those of the runs that exist, in any order. One that cannot be read fails alone.
pub(super) async fn read(engine: &Engine, ids: &[RunId]) -> Result<Vec<Result<Run, DbErr>>, DbErr> {
    let mut found = Vec::new();
    for row in runs::read(&engine.db, ids).await? {
        found.push(match engine.catalog.pinned(&engine.db, &row.version).await {
            Err(error) if sql::is_transient(&error) => return Err(error),
            definition => definition.and_then(|it| row.restore(it)).map(|live| live.run),
        });
    }
    Ok(found)
}
