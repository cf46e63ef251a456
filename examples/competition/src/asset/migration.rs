use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::*;

pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(CreateTables)]
    }
}

struct CreateTables;

impl MigrationName for CreateTables {
    fn name(&self) -> &str {
        "m0001_accounts"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for CreateTables {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let tables = [
            Table::create()
                .table("markets")
                .col(text("competition_id").primary_key())
                .col(timestamp_with_time_zone_null("opens_at"))
                .col(timestamp_with_time_zone_null("closes_at"))
                .col(boolean("frozen").default(false))
                .col(big_integer("valued_revision").default(0))
                .take(),
            Table::create()
                .table("accounts")
                .col(text("competition_id"))
                .col(big_integer("seat"))
                .col(text("user_id"))
                .col(big_integer("cash"))
                .primary_key(Index::create().col("competition_id").col("seat"))
                .check(Expr::cust("cash >= 0"))
                .take(),
            Table::create()
                .table("holdings")
                .col(text("competition_id"))
                .col(big_integer("seat"))
                .col(text("symbol"))
                .col(big_integer("quantity"))
                .primary_key(Index::create().col("competition_id").col("seat").col("symbol"))
                .check(Expr::cust("quantity >= 0"))
                .take(),
            Table::create()
                .table("prices")
                .col(text("symbol").primary_key())
                .col(big_integer("price"))
                .col(big_integer("revision"))
                .take(),
            Table::create()
                .table("closing_prices")
                .col(text("competition_id"))
                .col(text("symbol"))
                .col(big_integer("price"))
                .primary_key(Index::create().col("competition_id").col("symbol"))
                .take(),
        ];
        let index = Index::create()
            .name("one_account_a_user")
            .table("accounts")
            .col("user_id")
            .col("competition_id")
            .unique()
            .take();
        for table in tables {
            manager.create_table(table).await?;
        }
        manager.create_index(index).await
    }
}
