//! Buying, selling, and the prices that they happen at.

use std::collections::BTreeMap;

use chrono::Utc;
use sagamill::participant::begin;
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, DatabaseConnection, EntityTrait,
    IntoActiveModel, PaginatorTrait, QueryFilter, QuerySelect, Set,
};
use serde::{Deserialize, Serialize};

use super::entities::{account, holding, market, price};
use super::valuation::publish_live;
use crate::common::problem::{Problem, require};
use crate::common::sql::execute;

// Together these keep every total within 64 bits.
const MOST_SYMBOLS: u64 = 1_000;
const MOST_SHARES: i64 = 1_000_000;
const HIGHEST_PRICE: i64 = 1_000_000_000;
const MOST_CASH: i64 = 1_000_000_000_000_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    side: Side,
    symbol: String,
    quantity: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Side {
    Buy,
    Sell,
}

/// The price that was paid, and what the account has afterwards.
#[derive(Serialize)]
pub struct Fill {
    price: i64,
    cash: i64,
    shares: i64,
}

pub async fn trade(
    db: &DatabaseConnection,
    id: &str,
    user: &str,
    order: Order,
) -> Result<Fill, Problem> {
    let Order { side, symbol, quantity } = order;
    check_symbol(&symbol)?;
    let rule = format!("quantity must be from 1 to {MOST_SHARES}");
    require((1..=MOST_SHARES).contains(&quantity), rule)?;
    let bought = match side {
        Side::Buy => quantity,
        Side::Sell => -quantity,
    };

    let tx = begin(db).await?;
    let market = market::Entity::find_by_id(id).lock_shared().one(&tx).await?;
    let account = lock_account(&tx, id, user).await?;
    if MarketState::of(market) != MarketState::Open {
        return Err(Problem::conflict("market_closed", "the competition is not in play"));
    }
    let unlisted = || Problem::not_found("unknown_symbol", format!("{symbol} has no price"));
    let price = price::Entity::find_by_id(&symbol).one(&tx).await?.ok_or_else(unlisted)?.price;
    let seat = account.seat;
    let held = holding::Entity::find_by_id((id.into(), seat, symbol.clone())).one(&tx).await?;
    let shares = held.map_or(0, |held| held.quantity) + bought;
    let fill = Fill { price, cash: account.cash - bought * price, shares };
    check_fill(&fill)?;

    account::ActiveModel { cash: Set(fill.cash), ..account.into() }.update(&tx).await?;
    let holding = holding::Model { competition_id: id.into(), seat, symbol, quantity: shares };
    let key = [holding::Column::CompetitionId, holding::Column::Seat, holding::Column::Symbol];
    holding::Entity::insert(holding.into_active_model())
        .on_conflict(OnConflict::columns(key).update_column(holding::Column::Quantity).to_owned())
        .exec_without_returning(&tx)
        .await?;
    publish_live(&tx, id, (seat, seat)).await?;
    tx.commit().await?;
    Ok(fill)
}

pub async fn lock_account(
    tx: &impl ConnectionTrait,
    id: &str,
    user: &str,
) -> Result<account::Model, Problem> {
    let account = account::Entity::find()
        .filter(account::Column::CompetitionId.eq(id))
        .filter(account::Column::UserId.eq(user));
    let missing =
        || Problem::not_found("no_account", "the user has no account in this competition");
    account.lock_exclusive().one(tx).await?.ok_or_else(missing)
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum MarketState {
    /// Before the start, or outside the play window.
    Closed,
    Open,
    Frozen,
}

impl MarketState {
    pub fn of(market: Option<market::Model>) -> Self {
        match market {
            Some(market::Model { frozen: true, .. }) => Self::Frozen,
            Some(market::Model { opens_at: Some(opens), closes_at: Some(closes), .. })
                if (opens..closes).contains(&Utc::now()) =>
            {
                Self::Open
            }
            _ => Self::Closed,
        }
    }
}

fn check_fill(fill: &Fill) -> Result<(), Problem> {
    Err(if fill.cash < 0 {
        Problem::conflict("not_enough_cash", format!("the account is {} short", -fill.cash))
    } else if fill.shares < 0 {
        Problem::conflict("not_enough_shares", format!("the account is {} short", -fill.shares))
    } else if fill.shares > MOST_SHARES || fill.cash > MOST_CASH {
        let limits = format!("an account holds at most {MOST_SHARES} of a stock, and {MOST_CASH}");
        Problem::conflict("over_limit", limits + " in cash")
    } else {
        return Ok(());
    })
}

fn check_symbol(symbol: &str) -> Result<(), Problem> {
    let legal = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'.';
    let fits = (1..=12).contains(&symbol.len()) && symbol.bytes().all(legal);
    require(fits, "a symbol must be 1 to 12 capital letters, digits or dots")
}

/// Sets them all or none.
pub async fn set_prices(
    db: &DatabaseConnection,
    prices: &BTreeMap<String, i64>,
) -> Result<(), Problem> {
    let tx = begin(db).await?;
    for (symbol, price) in prices {
        check_symbol(symbol)?;
        let rule = format!("the price of {symbol} must be from 1 to {HIGHEST_PRICE}");
        require((1..=HIGHEST_PRICE).contains(price), rule)?;
        let set = "INSERT INTO prices (symbol, price, revision) VALUES ($1, $2, 1)
                   ON CONFLICT (symbol) DO UPDATE SET price = $2, revision = prices.revision + 1";
        execute(&tx, set, [symbol.into(), (*price).into()]).await?;
    }
    let listed = price::Entity::find().count(&tx).await?;
    require(listed <= MOST_SYMBOLS, format!("at most {MOST_SYMBOLS} symbols can have a price"))?;
    Ok(tx.commit().await?)
}
