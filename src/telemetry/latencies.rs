use std::collections::BTreeMap;
use std::time::Duration;

/// Milliseconds keep this many leading bits, so a percentile is at most 1.6% low.
const PRECISION: u32 = 7;

/// A histogram that is fine enough for percentiles, and small however much it counts.
#[derive(Debug, Default)]
pub(crate) struct Latencies(BTreeMap<u64, u64>);

impl Latencies {
    pub(crate) fn add(&mut self, latency: Duration) {
        let millis = u64::try_from(latency.as_millis()).unwrap_or(u64::MAX);
        let dropped = (u64::BITS - millis.leading_zeros()).saturating_sub(PRECISION);
        *self.0.entry(millis >> dropped << dropped).or_default() += 1;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(millis, count)| *self.0.entry(*millis).or_default() += count);
    }

    /// In milliseconds, by nearest rank.
    pub(crate) fn percentile(&self, percent: u64) -> Option<u64> {
        let (rank, mut seen) = ((self.0.values().sum::<u64>() * percent).div_ceil(100), 0);
        self.0.iter().find_map(|(millis, count)| {
            seen += count;
            (seen >= rank).then_some(*millis)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_close_to_the_exact_ones() {
        let (mut latencies, mut more) = (Latencies::default(), Latencies::default());
        assert_eq!(latencies.percentile(50), None);
        (1..=100).for_each(|millis| latencies.add(Duration::from_millis(millis)));
        assert_eq!([50, 99].map(|percent| latencies.percentile(percent)), [Some(50), Some(99)]);
        (101..=100_000).for_each(|millis| more.add(Duration::from_millis(millis)));
        latencies.merge(&more);
        assert!((97_416..=99_000).contains(&latencies.percentile(99).unwrap()));
        assert!(latencies.0.len() < 1000);
    }
}
