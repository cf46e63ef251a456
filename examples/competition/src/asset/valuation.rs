//! What accounts are worth: cash + quantity x price.

use chrono::Utc;
use sagamill::participant::{Answer, NewEvent, Tx, begin, publish};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, DatabaseConnection, DbErr, EntityTrait,
    QueryFilter, QueryOrder, QuerySelect, Set,
};

use super::entities::{account, market};
use crate::common::messages::{ASSET_TOPIC, PageRequest, Pages, Seat, Totals, seats_of};
use crate::common::sql::{number, select};

#[derive(Clone, Copy)]
pub enum Prices {
    Live,
    /// As they were at the freeze.
    Closing,
}

pub async fn pages(db: &impl ConnectionTrait, id: &str) -> Result<Pages, DbErr> {
    let last_seat = "SELECT max(seat) FROM accounts WHERE competition_id = $1";
    Ok(Pages::covering(number(db, last_seat, [id.into()]).await?))
}

pub async fn totals(
    db: &impl ConnectionTrait,
    id: &str,
    (first, last): (Seat, Seat),
    prices: Prices,
) -> Result<Totals, DbErr> {
    let price = match prices {
        Prices::Live => "SELECT price FROM prices WHERE symbol = h.symbol",
        Prices::Closing => {
            "SELECT price FROM closing_prices WHERE competition_id = $1 AND symbol = h.symbol"
        }
    };
    let totals = format!(
        "SELECT seat, cash + (SELECT CAST(coalesce(sum(quantity * ({price})), 0) AS bigint)
                              FROM holdings h WHERE h.competition_id = $1 AND h.seat = a.seat)
         FROM accounts a WHERE competition_id = $1 AND seat BETWEEN $2 AND $3"
    );
    let totals = select(db, &totals, [id.into(), first.into(), last.into()]).await?;
    Ok(Totals { competition_id: id.into(), totals })
}

pub async fn value_frozen(tx: Tx, request: PageRequest) -> Answer<Totals> {
    let seats = seats_of(request.page.into());
    Ok(totals(&tx, &request.competition_id, seats, Prices::Closing).await?)
}

/// Tells the board. The accounts must be locked: a competition's events are one stream, so an
/// account's totals then arrive in the order that they were true.
pub async fn publish_live(
    tx: &impl ConnectionTrait,
    id: &str,
    seats: (Seat, Seat),
) -> anyhow::Result<()> {
    let totals = totals(tx, id, seats, Prices::Live).await?;
    publish(tx, NewEvent::new(ASSET_TOPIC, id, Totals::VALUED, totals)).await
}

/// Publishes new totals for each open market whose prices have moved. However many moves there
/// were, that is one pass.
pub async fn follow_prices(db: &DatabaseConnection) -> anyhow::Result<()> {
    let revision = number(db, "SELECT CAST(sum(revision) AS bigint) FROM prices", []).await?;
    let behind = market::Entity::find()
        .filter(market::Column::ValuedRevision.lt(revision))
        .filter(market::Column::ClosesAt.gt(Utc::now()))
        .filter(market::Column::Frozen.eq(false));
    for market in behind.all(db).await? {
        let id = &market.competition_id;
        for (first, last) in (0..pages(db, id).await?.pages).map(seats_of) {
            let tx = begin(db).await?;
            let page = account::Entity::find()
                .filter(account::Column::CompetitionId.eq(id))
                .filter(account::Column::Seat.between(first, last))
                .order_by_asc(account::Column::Seat);
            let lock = page.select_only().column(account::Column::Seat).lock_exclusive();
            if !lock.into_tuple::<Seat>().all(&tx).await?.is_empty() {
                publish_live(&tx, id, (first, last)).await?;
            }
            tx.commit().await?;
        }
        market::ActiveModel { valued_revision: Set(revision), ..market.into() }.update(db).await?;
    }
    Ok(())
}
