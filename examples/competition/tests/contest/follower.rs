//! The sorted sets that the board is built on, against a plain map.

use std::cmp::Reverse;
use std::collections::HashMap;

use sagamill::follower::{Entry, Follower, Ranked, SortedSet, Source};
use sagamill::participant::{begin, migrate};
use sea_orm::DatabaseConnection;
use testkit::{Backing, Mode, eventually_eq, in_both_modes, service};

in_both_modes!(a_set_reads_as_what_was_committed_in_exact_order);

/// Neighbours here are equal as floating-point numbers.
const NUMBERS: [i64; 9] =
    [i64::MIN, i64::MIN + 1, -1, 0, 1, 1 << 53, (1 << 53) + 1, i64::MAX - 1, i64::MAX];
const MEMBERS: [&str; 10] = ["", "a", "a ", "B", "b", "é", "한", "stamp", "x\ny", "=a"];

pub async fn database(backing: &Backing) -> DatabaseConnection {
    let db = backing.connect("sets").await;
    migrate(&db).await.unwrap();
    db
}

pub fn ranked(entries: impl IntoIterator<Item = Entry>) -> Vec<Ranked> {
    let mut entries: Vec<Entry> = entries.into_iter().collect();
    entries.sort_by_key(|it| (Reverse(it.score), it.tiebreak, it.member.clone()));
    entries.into_iter().zip(1..).map(|(entry, position)| Ranked { position, entry }).collect()
}

async fn a_set_reads_as_what_was_committed_in_exact_order(mode: Mode) {
    let backing = Backing::new(mode).await;
    let (db, set) = (database(&backing).await, SortedSet::new("set"));
    let mut followers = vec![(Follower::start(db.clone(), None, None).unwrap(), Source::Sql)];
    if mode == Mode::Real {
        let url = service("SAGAMILL_REDIS_URL");
        for _ in 0..2 {
            let follower = Follower::start(db.clone(), Some(&url), Some(&backing.name)).unwrap();
            followers.push((follower, Source::Redis));
        }
    }

    let (mut random, mut committed) = (fastrand::Rng::with_seed(7), HashMap::new());
    for _ in 0..80 {
        let (tx, mut changed) = (begin(&db).await.unwrap(), committed.clone());
        for _ in 0..random.usize(1..4) {
            let kind = random.u8(..20);
            let mut entry = || Entry {
                member: random.choice(MEMBERS).unwrap().into(),
                score: random.choice(NUMBERS).unwrap(),
                tiebreak: random.choice([i64::MIN, 0, i64::MAX]).unwrap(),
            };
            let entries = [entry(), entry(), entry()];
            match kind {
                0 => {
                    set.clear(&tx).await.unwrap();
                    changed.clear();
                }
                1..8 => {
                    set.remove(&tx, &entries[0].member).await.unwrap();
                    changed.remove(&entries[0].member);
                }
                _ => {
                    set.put(&tx, &entries).await.unwrap();
                    changed.extend(entries.map(|entry| (entry.member.clone(), entry)));
                }
            }
        }
        if random.u8(..4) == 0 {
            tx.rollback().await.unwrap();
        } else {
            tx.commit().await.unwrap();
            committed = changed;
        }

        let all = ranked(committed.values().cloned());
        let (offset, limit, member) =
            (random.u32(..4), random.u32(..12), random.choice(MEMBERS).unwrap());
        let page: Vec<_> = all.iter().skip(offset as usize).take(limit as usize).cloned().collect();
        let rank: Vec<_> = all.iter().filter(|it| it.entry.member == member).cloned().collect();
        for (follower, source) in &followers {
            let answered_by = async || {
                let read = follower.page(&set, offset, limit).await.unwrap();
                assert_eq!((&read.entries, read.size), (&page, all.len() as u64));
                read.source
            };
            eventually_eq("who answers", *source, answered_by).await;
            assert_eq!(follower.rank(&set, member).await.unwrap().entries, rank);
        }
    }

    assert!(set.remove(&db, "a\0").await.is_err());
    assert_eq!(followers[0].0.rank(&set, "a\0").await.unwrap().entries, []);
    let refusal = Follower::start(db, Some("http://:secret@host"), None).err().unwrap();
    assert!(!format!("{refusal:#}").contains("secret"));
}
