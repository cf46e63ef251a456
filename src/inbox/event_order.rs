use std::collections::BTreeMap;

use crate::message::Sequence;

/// Puts one stream's events in order.
#[derive(Debug)]
pub(super) struct Stream<E> {
    /// The last sequence that was released.
    pub(super) cursor: Sequence,
    /// Events that wait for an earlier one.
    pub(super) early: BTreeMap<Sequence, E>,
}

impl<E> Stream<E> {
    pub(super) fn at(cursor: Sequence) -> Self {
        Self { cursor, early: BTreeMap::new() }
    }

    /// Takes an event in, or gives it back if the cursor has passed it.
    pub(super) fn offer(&mut self, sequence: Sequence, event: E) -> Result<(), E> {
        if sequence <= self.cursor {
            return Err(event);
        }
        self.early.entry(sequence).or_insert(event);
        Ok(())
    }

    /// The event whose turn it is, if it has come.
    pub(super) fn release(&mut self) -> Option<E> {
        let event = self.early.remove(&self.cursor.next())?;
        self.cursor = self.cursor.next();
        Some(event)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn deliveries() -> impl Strategy<Value = (i64, Vec<i64>)> {
        (1..20_i64).prop_flat_map(|count| {
            let repeats = prop::collection::vec(1..=count, 0..40);
            let all =
                repeats.prop_map(move |repeats| (1..=count).chain(repeats).collect::<Vec<_>>());
            (Just(count), all.prop_shuffle())
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn any_order_and_repetition_is_released_once_in_order((count, deliveries) in deliveries()) {
            let (mut stream, mut released) = (Stream::at(Sequence(0)), Vec::new());
            for number in deliveries {
                let _ = stream.offer(Sequence(number), number);
                released.extend(std::iter::from_fn(|| stream.release()));
            }
            prop_assert_eq!(released, (1..=count).collect::<Vec<_>>());
            prop_assert!(stream.early.is_empty());
        }
    }
}
