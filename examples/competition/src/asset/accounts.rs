//! Opening, closing and freezing accounts.

use sagamill::participant::{Answer, Tx};
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, DbErr, EntityTrait, IntoActiveModel, QueryFilter, Set,
};

use super::entities::{account, holding, market};
use super::valuation::pages;
use crate::common::messages::{Competition, Pages, Seated, Started};
use crate::common::sql::execute;

pub async fn open(tx: Tx, account: account::Model) -> Answer<()> {
    account.into_active_model().insert(&tx).await?;
    Ok(())
}

pub async fn close(tx: Tx, Seated { competition_id, seat }: Seated) -> Answer<()> {
    // The account goes first, which waits for any trade that is adding a holding.
    account::Entity::delete_by_id((competition_id.clone(), seat)).exec(&tx).await?;
    holding::Entity::delete_many()
        .filter(holding::Column::CompetitionId.eq(competition_id))
        .filter(holding::Column::Seat.eq(seat))
        .exec(&tx)
        .await?;
    Ok(())
}

/// Leaves `frozen` alone, since this event may arrive after the freeze.
pub async fn open_market(tx: Tx, started: Started) -> anyhow::Result<()> {
    let market = market::ActiveModel {
        competition_id: Set(started.competition_id),
        opens_at: Set(Some(started.starts_at)),
        closes_at: Set(Some(started.ends_at)),
        ..Default::default()
    };
    Ok(upsert(&tx, market, [market::Column::OpensAt, market::Column::ClosesAt]).await?)
}

/// Ends trading, and notes the prices that every page will be valued at.
pub async fn freeze(tx: Tx, Competition { competition_id: id }: Competition) -> Answer<Pages> {
    set_frozen(&tx, &id, true).await?;
    let snapshot = "INSERT INTO closing_prices (competition_id, symbol, price)
                    SELECT $1, symbol, price FROM prices";
    execute(&tx, snapshot, [(&id).into()]).await?;
    Ok(pages(&tx, &id).await?)
}

pub async fn thaw(tx: Tx, Competition { competition_id: id }: Competition) -> Answer<()> {
    set_frozen(&tx, &id, false).await?;
    execute(&tx, "DELETE FROM closing_prices WHERE competition_id = $1", [id.into()]).await?;
    Ok(())
}

async fn set_frozen(tx: &Tx, id: &str, frozen: bool) -> Result<(), DbErr> {
    let (competition_id, frozen) = (Set(id.into()), Set(frozen));
    let market = market::ActiveModel { competition_id, frozen, ..Default::default() };
    upsert(tx, market, [market::Column::Frozen]).await
}

async fn upsert<const N: usize>(
    tx: &Tx,
    market: market::ActiveModel,
    columns: [market::Column; N],
) -> Result<(), DbErr> {
    let update =
        OnConflict::column(market::Column::CompetitionId).update_columns(columns).to_owned();
    market::Entity::insert(market).on_conflict(update).exec_without_returning(tx).await.map(drop)
}
