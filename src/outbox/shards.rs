/// A set of shards. A shard decides only who relays a row and who fires a timer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Shards(i64);

impl Shards {
    pub(crate) const NONE: Self = Self(0);

    /// The first `count`, which is at most 62.
    pub(crate) fn first(count: i64) -> Self {
        Self((1 << count) - 1)
    }

    pub(crate) fn only(shard: i64) -> Self {
        Self(1 << shard)
    }

    pub(crate) fn contains(self, shard: i64) -> bool {
        self.0 >> shard & 1 == 1
    }

    /// For SQL of the form `($1 >> CAST(shard AS integer)) & 1 = 1`.
    pub(crate) fn mask(self) -> i64 {
        self.0
    }
}

impl FromIterator<i64> for Shards {
    fn from_iter<I: IntoIterator<Item = i64>>(shards: I) -> Self {
        Self(shards.into_iter().fold(0, |mask, shard| mask | 1 << shard))
    }
}
