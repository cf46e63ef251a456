//! A large competition without a saga for each entrant, for timing finalization.

use chrono::Utc;
use sagamill::participant::begin;
use sea_orm::Value;

use super::databases::Databases;
use crate::common::service::open;
use crate::common::sql::{execute, number};
use crate::competition::{MOST_ENTRANTS, NewCompetition};
use crate::ranking::Standings;
use crate::{asset, competition, ranking};

const SEED_MONEY: i64 = 1_000_000;
/// A table `field (seat, user_id, cash, shares)` of `$2` entrants. Its totals are scattered, and
/// some are equal.
const FIELD: &str = "
    WITH RECURSIVE seats (seat) AS (
        SELECT CAST(1 AS bigint) UNION ALL SELECT seat + 1 FROM seats WHERE seat < $2
    ), field AS (
        SELECT seat, 'user-' || seat AS user_id, 990000 + seat * 7919 % 10000 AS cash,
               1 + seat % 10 AS shares
        FROM seats
    )";

#[derive(clap::Args)]
pub struct Seed {
    /// They are named user-1, user-2...
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=MOST_ENTRANTS))]
    entrants: i64,
    /// The namespace that the services run in.
    #[arg(long, env = "SAGAMILL_NAMESPACE", value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    databases: Databases,
}

impl Seed {
    /// Returns the competition's id. It is `ONGOING` only once everything else is in place.
    pub async fn load(self) -> anyhow::Result<String> {
        let database = |name| self.databases.of_service(name, self.namespace.as_deref());
        let competitions = open::<competition::Migrator>(&database("competition").await?).await?;
        let assets = open::<asset::Migrator>(&database("asset").await?).await?;
        let rankings = open::<ranking::Migrator>(&database("ranking").await?).await?;
        let new = NewCompetition {
            name: format!("{} entrants", self.entrants),
            seed_money: SEED_MONEY,
            max_entrants: self.entrants,
            ..NewCompetition::default()
        };
        let created = new.create(&competitions).await?;
        let id = || Value::from(&created.id);
        let field = || [id(), self.entrants.into()];

        let tx = begin(&assets).await?;
        let listing = "INSERT INTO prices (symbol, price, revision) VALUES ('SEED', 100, 0)
                       ON CONFLICT DO NOTHING";
        execute(&tx, listing, []).await?;
        let price = number(&tx, "SELECT price FROM prices WHERE symbol = 'SEED'", []).await?;
        let accounts = "INSERT INTO accounts (competition_id, seat, user_id, cash)
                        SELECT $1, seat, user_id, cash FROM field";
        execute(&tx, &format!("{FIELD} {accounts}"), field()).await?;
        let holdings = "INSERT INTO holdings (competition_id, seat, symbol, quantity)
                        SELECT $1, seat, 'SEED', shares FROM field";
        execute(&tx, &format!("{FIELD} {holdings}"), field()).await?;
        let market = "INSERT INTO markets (competition_id, opens_at, closes_at, valued_revision)
                      SELECT $1, $2, $3, sum(revision) FROM prices";
        execute(&tx, market, [id(), Utc::now().into(), created.ends_at.into()]).await?;
        tx.commit().await?;

        let tx = begin(&rankings).await?;
        execute(&tx, "INSERT INTO boards (competition_id, status) VALUES ($1, 'LIVE')", [id()])
            .await?;
        let entrants = "INSERT INTO entrants (competition_id, seat, user_id, nickname, total)
                        SELECT $1, seat, user_id, 'User ' || seat, cash + shares * $3 FROM field";
        let values = [id(), self.entrants.into(), price.into()];
        execute(&tx, &format!("{FIELD} {entrants}"), values).await?;
        ranking::refill(&tx, &created.id, Standings::Live).await?;
        tx.commit().await?;

        let tx = begin(&competitions).await?;
        let enrolments = "INSERT INTO enrolments (competition_id, user_id, seat, status)
                          SELECT $1, user_id, seat, 'CONFIRMED' FROM field";
        execute(&tx, &format!("{FIELD} {enrolments}"), field()).await?;
        let start = "UPDATE competitions SET status = 'ONGOING', seats_taken = $2, last_seat = $2
                     WHERE id = $1";
        execute(&tx, start, field()).await?;
        tx.commit().await?;
        Ok(created.id)
    }
}
