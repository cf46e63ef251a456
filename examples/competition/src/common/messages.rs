//! What more than one service reads or writes.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub const LIFECYCLE_TOPIC: &str = "competition.lifecycle";
pub const ASSET_TOPIC: &str = "asset.events";

/// The most totals in one message.
pub const PAGE_SIZE: i64 = 2_000;

/// An enrolment's number in its competition. Seats count up from 1 and are never used again, so
/// they also tell who registered first.
pub type Seat = i64;

#[derive(Serialize, Deserialize)]
pub struct Competition {
    pub competition_id: String,
}

#[derive(Deserialize)]
pub struct Seated {
    pub competition_id: String,
    pub seat: Seat,
}

/// How many pages of totals there are to ask for.
#[derive(Serialize)]
pub struct Pages {
    pub pages: i64,
}

impl Pages {
    pub fn covering(count: i64) -> Self {
        Self { pages: (count + PAGE_SIZE - 1) / PAGE_SIZE }
    }
}

#[derive(Deserialize)]
pub struct PageRequest {
    pub competition_id: String,
    /// Counted from 0.
    pub page: u16,
}

/// The first and last seat of a page.
pub fn seats_of(page: i64) -> (Seat, Seat) {
    (page * PAGE_SIZE + 1, (page + 1) * PAGE_SIZE)
}

#[derive(Serialize, Deserialize)]
pub struct Totals {
    pub competition_id: String,
    pub totals: Vec<(Seat, i64)>,
}

impl Totals {
    /// The event that carries live totals.
    pub const VALUED: &str = "AccountsValued";
}

#[derive(Serialize, Deserialize)]
pub struct Started {
    pub competition_id: String,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
}

impl Started {
    pub const EVENT: &str = "CompetitionStarted";
}
