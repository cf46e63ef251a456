/// How far a competition's standings have come.
pub mod board {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel)]
    #[sea_orm(table_name = "boards")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub competition_id: String,
        pub status: Status,
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, DeriveActiveEnum, serde::Serialize)]
    #[sea_orm(rs_type = "String", db_type = "Text", rename_all = "UPPERCASE")]
    #[serde(rename_all = "UPPERCASE")]
    pub enum Status {
        /// The board follows the accounts.
        Live,
        /// The board stands still while a finalization is under way.
        Closed,
        /// The board shows the results.
        Final,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// Someone on a board.
pub mod entrant {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel, serde::Deserialize)]
    #[sea_orm(table_name = "entrants")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub competition_id: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub seat: i64,
        pub user_id: String,
        pub nickname: String,
        /// The latest live total, which is kept up even while the board is closed.
        pub total: i64,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// An entrant's final standing. It is written once and never changed.
pub mod result {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel, serde::Serialize)]
    #[sea_orm(table_name = "results")]
    pub struct Model {
        #[serde(skip)]
        #[sea_orm(primary_key, auto_increment = false)]
        pub competition_id: String,
        #[serde(skip)]
        #[sea_orm(primary_key, auto_increment = false)]
        pub seat: i64,
        pub position: i64,
        pub user_id: String,
        pub nickname: String,
        pub total: i64,
        pub tier: String,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}
