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
        "m0001_competitions"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for CreateTables {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let tables = [
            Table::create()
                .table("competitions")
                .col(text("id").primary_key())
                .col(text("name"))
                .col(text("status"))
                .col(big_integer("seed_money"))
                .col(big_integer("min_entrants"))
                .col(big_integer("max_entrants"))
                .col(timestamp_with_time_zone("registration_opens_at"))
                .col(timestamp_with_time_zone("registration_closes_at"))
                .col(timestamp_with_time_zone("starts_at"))
                .col(timestamp_with_time_zone("ends_at"))
                .col(big_integer("seats_taken"))
                .col(big_integer("last_seat"))
                .col(boolean("end_announced"))
                .check(Expr::cust("seats_taken BETWEEN 0 AND max_entrants"))
                .take(),
            Table::create()
                .table("enrolments")
                .col(text("competition_id"))
                .col(text("user_id"))
                .col(big_integer("seat"))
                .col(text("status"))
                .primary_key(Index::create().col("competition_id").col("user_id"))
                .take(),
        ];
        let index = Index::create()
            .name("competitions_by_end")
            .table("competitions")
            .col("status")
            .col("ends_at")
            .take();
        for table in tables {
            manager.create_table(table).await?;
        }
        manager.create_index(index).await
    }
}
