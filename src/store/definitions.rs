//! Every saga file that was ever loaded, by its hash. A run keeps the one it started with.

use sea_orm::Set;
use sea_orm::entity::prelude::*;

use crate::definition::Definition;
use crate::message::Timestamp;

#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "sagamill_definitions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub version: String,
    pub saga: String,
    pub source: String,
    pub loaded_at: i64,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

pub(crate) async fn save(
    db: &impl ConnectionTrait,
    definition: &Definition,
    now: Timestamp,
) -> Result<(), DbErr> {
    let row = ActiveModel {
        version: Set(definition.version.clone()),
        saga: Set(definition.name.clone()),
        source: Set(definition.source.clone()),
        loaded_at: Set(now.0),
    };
    Entity::insert(row).on_conflict_do_nothing().exec_without_returning(db).await.map(drop)
}

pub(crate) async fn read(db: &impl ConnectionTrait, version: &str) -> Result<Definition, DbErr> {
    let missing = || DbErr::RecordNotFound(format!("definition {version}"));
    let row =
        crate::sql::answered(Entity::find_by_id(version).one(db)).await?.ok_or_else(missing)?;
    Definition::parse(&row.saga, &row.source).map_err(crate::sql::corrupt)
}
