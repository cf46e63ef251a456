//! The record of what operators did.

use sea_orm::entity::prelude::*;
use sea_orm::{IntoActiveModel, QueryOrder, QuerySelect};

use crate::sql::query;

#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "sagamill_audit")]
pub struct Model {
    /// Sorts by time.
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: Uuid,
    pub at: i64,
    pub actor: String,
    pub action: String,
    pub target: String,
    pub note: Option<String>,
    pub forced: bool,
    pub outcome: String,
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

pub(crate) async fn append(db: &impl ConnectionTrait, row: Model) -> Result<(), DbErr> {
    Entity::insert(row.into_active_model()).exec_without_returning(db).await.map(drop)
}

pub(crate) async fn conclude(
    db: &impl ConnectionTrait,
    id: Uuid,
    outcome: &str,
    detail: Option<String>,
) -> Result<(), DbErr> {
    let update = query("UPDATE sagamill_audit SET outcome = $2, detail = $3 WHERE id = $1");
    update.bind(id).bind(outcome).bind(detail).run(db).await.map(drop)
}

/// The newest first.
pub(crate) async fn list(
    db: &impl ConnectionTrait,
    before: Option<Uuid>,
    limit: u32,
) -> Result<Vec<Model>, DbErr> {
    let older = Entity::find().filter(Column::Id.lt(before.unwrap_or(Uuid::max())));
    older.order_by_desc(Column::Id).limit(u64::from(limit)).all(db).await
}
