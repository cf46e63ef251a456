use std::sync::LazyLock;

use anyhow::{Context, bail};
use redis::aio::ConnectionManager;
use redis::{AsyncCommands, RedisResult, Script};
use sagamill::message::{Command, Failure, Json, Outcome, Record};
use serde::{Deserialize, Serialize};

use crate::cents::Cents;

static COMMAND: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("command.lua")));

#[derive(Deserialize)]
struct Listing {
    item: String,
    price: Cents,
}

#[derive(Deserialize)]
struct Bid {
    item: String,
    amount: Cents,
    bidder: String,
    hold: String,
}

#[derive(Serialize)]
pub struct Item {
    item: String,
    price: i64,
    bidder: Option<String>,
}

#[derive(Clone)]
pub struct Store {
    redis: ConnectionManager,
    prefix: String,
}

impl Store {
    pub async fn open(url: &str, name: &str) -> anyhow::Result<Self> {
        let client = redis::Client::open(url).context("the Redis URL is refused")?;
        let redis = ConnectionManager::new(client).await.context("could not reach Redis")?;
        // The braces put every key in one slot of a cluster, which a script requires.
        Ok(Self { redis, prefix: format!("{{{name}}}") })
    }

    fn item_key(&self, item: &str) -> String {
        format!("{}:item:{item}", self.prefix)
    }

    fn by_price_key(&self) -> String {
        format!("{}:by-price", self.prefix)
    }

    /// Nothing if a later command overtook this one.
    pub async fn apply(&self, command: &Command) -> anyhow::Result<Option<Outcome>> {
        let (item, Cents(amount), bidder_and_hold) = match command.name.as_str() {
            "ListItem" | "UnlistItem" => {
                let Listing { item, price } = command.data.decode()?;
                (item, price, vec![])
            }
            "PlaceBid" => {
                let Bid { item, amount, bidder, hold } = command.data.decode()?;
                (item, amount, vec![bidder, hold])
            }
            other => bail!("auction has no handler for {other}"),
        };
        let answer: Option<(String, Vec<u8>)> = COMMAND
            .key(format!("{}:inbox:{}:{}", self.prefix, command.run, command.step))
            .key(self.item_key(&item))
            .key(self.by_price_key())
            .arg(command.sequence.to_string())
            .arg(command.phase.to_string())
            .arg(command.give_up.to_string())
            .arg((&command.name, &item, amount, bidder_and_hold))
            .invoke_async(&mut self.redis.clone())
            .await?;
        let Some((outcome, reply)) = answer else { return Ok(None) };
        Ok(Some(match outcome.as_str() {
            "succeeded" => Outcome::Succeeded(Json::parse(&reply)?),
            _ => Outcome::Rejected(Failure::read(&reply, &outcome)),
        }))
    }

    /// Keeps a record that is not a command, for an operator to look at.
    pub async fn park(&self, record: &Record, cause: &str) -> RedisResult<()> {
        redis::cmd("XADD")
            .arg((format!("{}:parked", self.prefix), "*", "error", cause))
            .arg(("key", &record.key, "headers", record.headers.to_json(), "value", &record.value))
            .exec_async(&mut self.redis.clone())
            .await
    }

    /// The cheapest first.
    pub async fn by_price(&self, offset: u32, limit: u8) -> RedisResult<Vec<Item>> {
        let mut redis = self.redis.clone();
        let (offset, limit) = (offset as isize, limit.into());
        let names: Vec<String> =
            redis.zrangebyscore_limit(self.by_price_key(), "-inf", "+inf", offset, limit).await?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut reads = redis::pipe();
        for name in &names {
            reads.hmget(self.item_key(name), &["price", "bidder"]);
        }
        let states: Vec<(Option<i64>, Option<String>)> = reads.query_async(&mut redis).await?;
        // An item may have been bid on, or unlisted, between the two reads.
        let still_listed = |(item, (price, bidder)): (_, (Option<i64>, _))| {
            Some(Item { item, price: price?, bidder })
        };
        let mut items: Vec<Item> = names.into_iter().zip(states).filter_map(still_listed).collect();
        items.sort_by_key(|item| item.price);
        Ok(items)
    }
}
