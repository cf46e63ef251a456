//! Sagamill's tables, as SeaORM migrations for PostgreSQL and SQLite.
//!
//! A released migration is never edited: a change is a new one at the end of its list. The two
//! lists share migrations, so they share one numbering too.

mod script;

use script::Script;
use sea_orm_migration::prelude::*;

const OUTBOX: Script = Script::new("m0001_sagamill_outbox")
    .postgres(include_str!("../sql/outbox.postgres.sql"))
    .sqlite(include_str!("../sql/outbox.sqlite.sql"));
const RELAY: Script = Script::new("m0002_sagamill_relay").both(include_str!("../sql/relay.sql"));
const EVENT_INBOX: Script =
    Script::new("m0003_sagamill_event_inbox").both(include_str!("../sql/event_inbox.sql"));
const COMMAND_INBOX: Script =
    Script::new("m0004_sagamill_command_inbox").both(include_str!("../sql/command_inbox.sql"));
const SORTED_SETS: Script =
    Script::new("m0005_sagamill_sorted_sets").both(include_str!("../sql/sorted_sets.sql"));
const RUNS: Script = Script::new("m0006_sagamill_runs")
    .both(include_str!("../sql/runs.sql"))
    .postgres(include_str!("../sql/runs.postgres.sql"));
const AUDIT: Script = Script::new("m0007_sagamill_audit").both(include_str!("../sql/audit.sql"));
const RUN_PAGES: Script =
    Script::new("m0008_sagamill_run_pages").postgres(include_str!("../sql/run_pages.postgres.sql"));

/// The orchestrator's database.
pub struct OrchestratorMigrator;

impl MigratorTrait for OrchestratorMigrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        [OUTBOX, RELAY, EVENT_INBOX, RUNS, AUDIT, RUN_PAGES].map(Script::boxed).into()
    }

    fn migration_table_name() -> DynIden {
        "sagamill_migrations".into_iden()
    }
}

/// What a participant adds to its own database.
pub struct ParticipantMigrator;

impl MigratorTrait for ParticipantMigrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        [OUTBOX, RELAY, EVENT_INBOX, COMMAND_INBOX, SORTED_SETS].map(Script::boxed).into()
    }

    fn migration_table_name() -> DynIden {
        "sagamill_participant_migrations".into_iden()
    }
}
