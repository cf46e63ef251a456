pub mod competition {
    use sea_orm::QuerySelect;
    use sea_orm::entity::prelude::*;
    use serde::Serialize;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel, Serialize)]
    #[sea_orm(table_name = "competitions")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: String,
        pub name: String,
        pub status: Status,
        pub seed_money: i64,
        pub min_entrants: i64,
        pub max_entrants: i64,
        pub registration_opens_at: DateTimeUtc,
        pub registration_closes_at: DateTimeUtc,
        pub starts_at: DateTimeUtc,
        pub ends_at: DateTimeUtc,
        /// Enrolments of every status.
        pub seats_taken: i64,
        #[serde(skip)]
        pub last_seat: i64,
        #[serde(skip)]
        pub end_announced: bool,
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, DeriveActiveEnum, Serialize)]
    #[sea_orm(rs_type = "String", db_type = "Text", rename_all = "UPPERCASE")]
    #[serde(rename_all = "UPPERCASE")]
    pub enum Status {
        Preparing,
        Ongoing,
        Finalizing,
        Finished,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}

    pub async fn lock(tx: &impl ConnectionTrait, id: &str) -> Result<Option<Model>, DbErr> {
        Entity::find_by_id(id).lock_exclusive().one(tx).await
    }
}

pub mod enrolment {
    use sea_orm::entity::prelude::*;
    use serde::Serialize;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel, Serialize)]
    #[sea_orm(table_name = "enrolments")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub competition_id: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub user_id: String,
        pub seat: i64,
        pub status: Status,
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, DeriveActiveEnum, Serialize)]
    #[sea_orm(rs_type = "String", db_type = "Text", rename_all = "UPPERCASE")]
    #[serde(rename_all = "UPPERCASE")]
    pub enum Status {
        /// A registration is under way.
        Reserved,
        Confirmed,
        /// A cancellation is under way.
        Leaving,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}

    pub async fn confirmed(db: &impl ConnectionTrait, competition: &str) -> Result<i64, DbErr> {
        let all = Entity::find().filter(Column::CompetitionId.eq(competition));
        Ok(all.filter(Column::Status.eq(Status::Confirmed)).count(db).await? as i64)
    }
}
