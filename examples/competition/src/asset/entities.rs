/// Whether and when a competition's accounts may trade.
pub mod market {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel)]
    #[sea_orm(table_name = "markets")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub competition_id: String,
        /// The play window, once the competition has started.
        pub opens_at: Option<DateTimeUtc>,
        pub closes_at: Option<DateTimeUtc>,
        pub frozen: bool,
        /// The revision of the price feed that the live totals were last published for.
        pub valued_revision: i64,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// One an enrolment.
pub mod account {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel, serde::Deserialize)]
    #[sea_orm(table_name = "accounts")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub competition_id: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub seat: i64,
        pub user_id: String,
        pub cash: i64,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// An account's shares of one stock.
pub mod holding {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel)]
    #[sea_orm(table_name = "holdings")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub competition_id: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub seat: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub symbol: String,
        pub quantity: i64,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// The price feed, which all competitions share.
pub mod price {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel)]
    #[sea_orm(table_name = "prices")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub symbol: String,
        pub price: i64,
        /// How often the price was set. The sum over all symbols is the feed's revision.
        pub revision: i64,
    }

    #[derive(Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}
