use sea_orm::DbBackend;
use sea_orm_migration::prelude::*;

/// A migration written as SQL: a part for both databases, then a part for the one in use.
#[derive(Clone, Copy)]
pub(crate) struct Script {
    name: &'static str,
    both: &'static str,
    postgres: &'static str,
    sqlite: &'static str,
}

impl Script {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, both: "", postgres: "", sqlite: "" }
    }

    pub(crate) const fn both(self, both: &'static str) -> Self {
        Self { both, ..self }
    }

    pub(crate) const fn postgres(self, postgres: &'static str) -> Self {
        Self { postgres, ..self }
    }

    pub(crate) const fn sqlite(self, sqlite: &'static str) -> Self {
        Self { sqlite, ..self }
    }

    pub(crate) fn boxed(self) -> Box<dyn MigrationTrait> {
        Box::new(self)
    }
}

impl MigrationName for Script {
    fn name(&self) -> &str {
        self.name
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Script {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let sql = match manager.get_database_backend() {
            // SQLite compares bytes anyway, and has no collation of that name.
            DbBackend::Sqlite => self.both.replace(r#" COLLATE "C""#, "") + self.sqlite,
            _ => [self.both, self.postgres].concat(),
        };
        manager.get_connection().execute_unprepared(&sql).await.map(drop)
    }
}
