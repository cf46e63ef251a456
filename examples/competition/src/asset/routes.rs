use std::collections::BTreeMap;

use actix_web::web::{self, Json, Path};
use sagamill::participant::begin;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::Serialize;

use super::entities::{holding, market, price};
use super::trading::{self, Fill, MarketState, Order};
use super::valuation::{Prices, totals};
use crate::common::problem::Reply;
use crate::common::service::Db;

type BySymbol = BTreeMap<String, i64>;

pub fn add(routes: &mut web::ServiceConfig) {
    routes
        .route("/prices", web::get().to(prices))
        .route("/prices", web::post().to(set_prices))
        .route("/competitions/{id}/accounts/{user}", web::get().to(statement))
        .route("/competitions/{id}/accounts/{user}/trades", web::post().to(trade));
}

#[derive(Serialize)]
struct Statement {
    cash: i64,
    holdings: BySymbol,
    total: i64,
    market: MarketState,
}

async fn prices(db: Db) -> Reply<BySymbol> {
    let prices = price::Entity::find().all(db.get_ref()).await?;
    Ok(Json(prices.into_iter().map(|it| (it.symbol, it.price)).collect()))
}

async fn set_prices(db: Db, Json(new): Json<BySymbol>) -> Reply<BySymbol> {
    trading::set_prices(&db, &new).await?;
    prices(db).await
}

async fn trade(db: Db, path: Path<(String, String)>, Json(order): Json<Order>) -> Reply<Fill> {
    trading::trade(&db, &path.0, &path.1, order).await.map(Json)
}

async fn statement(db: Db, path: Path<(String, String)>) -> Reply<Statement> {
    let (id, user) = path.into_inner();
    let tx = begin(&db).await?;
    let account = trading::lock_account(&tx, &id, &user).await?;
    let market = MarketState::of(market::Entity::find_by_id(&id).one(&tx).await?);
    let holdings = holding::Entity::find()
        .filter(holding::Column::CompetitionId.eq(&id))
        .filter(holding::Column::Seat.eq(account.seat))
        .filter(holding::Column::Quantity.gt(0));
    let holdings = holdings.all(&tx).await?.into_iter().map(|it| (it.symbol, it.quantity));
    let prices = if market == MarketState::Frozen { Prices::Closing } else { Prices::Live };
    let valued = totals(&tx, &id, (account.seat, account.seat), prices).await?;
    tx.commit().await?;
    let total = valued.totals.iter().map(|(_, total)| total).sum();
    Ok(Json(Statement { cash: account.cash, holdings: holdings.collect(), total, market }))
}
