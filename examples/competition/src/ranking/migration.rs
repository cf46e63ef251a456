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
        "m0001_boards"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for CreateTables {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let by_seat = |name: &'static str| {
            Table::create()
                .table(name)
                .col(text("competition_id"))
                .col(big_integer("seat"))
                .col(big_integer("total"))
                .primary_key(Index::create().col("competition_id").col("seat"))
                .take()
        };
        let tables = [
            Table::create()
                .table("boards")
                .col(text("competition_id").primary_key())
                .col(text("status"))
                .take(),
            by_seat("entrants").col(text("user_id")).col(text("nickname")).take(),
            by_seat("staged_totals"),
            by_seat("results")
                .col(text("user_id"))
                .col(text("nickname"))
                .col(big_integer("position"))
                .col(text("tier"))
                .take(),
        ];
        let index = Index::create()
            .name("one_result_a_position")
            .table("results")
            .col("competition_id")
            .col("position")
            .unique()
            .take();
        for table in tables {
            manager.create_table(table).await?;
        }
        manager.create_index(index).await
    }
}
