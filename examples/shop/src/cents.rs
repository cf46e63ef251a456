use serde::Deserialize;

/// An amount above zero, and small enough for Lua's and Redis's doubles to hold exactly.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub struct Cents(pub i64);

impl TryFrom<i64> for Cents {
    type Error = &'static str;

    fn try_from(cents: i64) -> Result<Self, Self::Error> {
        match cents {
            1..=1_000_000_000_000 => Ok(Self(cents)),
            _ => Err("an amount is from 1 to 1,000,000,000,000 cents"),
        }
    }
}
