//! What happens to the board when Redis misbehaves. These tests bring a Redis of their own.

use redis::{Client, FromRedisValue};
use sagamill::follower::{Entry, Follower, Ranked, SortedSet, Source};
use sagamill::participant::begin;
use sea_orm::{ConnectionTrait, DatabaseConnection};
use testkit::{Backing, Mode, Process, eventually, eventually_eq, free_port, service};

use crate::follower::{database, ranked};
use crate::world::{part, seed};

const ORDER: &str = "own.sagamill:{set}:order";
const MEMBERS: &str = "own.sagamill:{set}:members";

struct Fixture {
    server: Process,
    url: String,
    db: DatabaseConnection,
    set: SortedSet,
    backing: Backing,
}

impl Fixture {
    async fn new(mode: Mode) -> Self {
        let (backing, port) = (Backing::new(mode).await, free_port().to_string());
        let mut command = Process::command("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &port, "--save", "", "--dir"]);
        command.arg(backing.folder());
        let (server, url) = (Process::spawn(command), format!("redis://127.0.0.1:{port}"));
        Self { server, url, db: database(&backing).await, set: SortedSet::new("set"), backing }
    }

    fn follower(&self) -> Follower {
        Follower::start(self.db.clone(), Some(&self.url), Some("own")).unwrap()
    }

    async fn redis<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let client = Client::open(&*self.url).unwrap();
        let connect = async || client.get_multiplexed_async_connection().await.ok();
        let mut connection = eventually("Redis", connect).await;
        redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await.unwrap()
    }

    /// Gives members `0..count` new scores, and returns them as a page should.
    async fn put(&self, count: i64, salt: i64) -> Vec<Ranked> {
        let entry = |n: i64| Entry { member: format!("m{n}"), score: n * salt % 97, tiebreak: n };
        let (entries, tx): (Vec<_>, _) =
            ((0..count).map(entry).collect(), begin(&self.db).await.unwrap());
        self.set.put(&tx, &entries).await.unwrap();
        tx.commit().await.unwrap();
        ranked(entries)
    }

    /// Waits until `source` answers. Every answer on the way must be right.
    async fn until(&self, follower: &Follower, source: Source, expected: &[Ranked]) {
        let answered_by = async || {
            let page = follower.page(&self.set, 0, u32::MAX).await.unwrap();
            assert!(page.entries == expected, "{:?} answered wrongly", page.source);
            page.source
        };
        eventually_eq("who answers", source, answered_by).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL and redis-server: run under scripts/with-services"]
async fn a_copy_that_is_lost_damaged_or_stale_heals_by_itself() {
    let mut it = Fixture::new(Mode::Real).await;
    let (follower, mut expected) = (it.follower(), it.put(1_200, 3).await);
    // Nobody has read it yet.
    eventually_eq("the copy's size", 1_200, async || it.redis::<u32>(&["ZCARD", ORDER]).await)
        .await;
    let harms: [&[&str]; 7] = [
        &["FLUSHALL"],
        &["DEL", ORDER],
        &["DEL", MEMBERS],
        &["ZPOPMIN", ORDER],
        &["SET", ORDER, "something else"],
        &["HSET", MEMBERS, "stamp", "999999 5"],
        &["SCRIPT", "FLUSH"],
    ];
    for harm in harms {
        it.redis::<()>(harm).await;
        it.until(&follower, Source::Redis, &expected).await;
    }

    // Redis comes back from an old snapshot.
    it.redis::<()>(&["SAVE"]).await;
    expected = it.put(1_200, 5).await;
    it.until(&follower, Source::Redis, &expected).await;
    it.server.restart();
    it.until(&follower, Source::Redis, &expected).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs redis-server"]
async fn a_copy_of_a_history_that_sql_has_lost_is_never_believed() {
    let it = Fixture::new(Mode::Embedded).await;
    // The other history ends before the copy's version, at it, and after it.
    for count in [9, 10, 11] {
        let forget = "DELETE FROM sagamill_sorted_sets; DELETE FROM sagamill_sorted_members";
        it.db.execute_unprepared(forget).await.unwrap();
        let lost = it.put(10, 3).await;
        it.until(&it.follower(), Source::Redis, &lost).await;
        it.db.execute_unprepared(forget).await.unwrap();
        let expected = it.put(count, 5).await;
        it.until(&it.follower(), Source::Redis, &expected).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL and redis-server: run under scripts/with-services"]
async fn redis_never_holds_what_sql_did_not_commit() {
    let it = Fixture::new(Mode::Real).await;
    let (follower, expected) = (it.follower(), it.put(3, 1).await);
    let other_pool = database(&it.backing).await;
    let tx = begin(&other_pool).await.unwrap();
    it.until(&follower, Source::Redis, &expected).await;
    it.set.put(&tx, &[Entry { member: "ghost".into(), score: 99, tiebreak: 0 }]).await.unwrap();
    it.until(&follower, Source::Redis, &expected).await;
    tx.rollback().await.unwrap();
    it.until(&follower, Source::Redis, &it.put(3, 2).await).await;
    let places: Vec<String> = it.redis(&["ZRANGE", ORDER, "0", "-1"]).await;
    assert_eq!(places.iter().map(|place| &place[32..]).collect::<Vec<_>>(), ["m2", "m1", "m0"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL and redis-server: run under scripts/with-services"]
async fn a_redis_that_is_down_hung_or_full_costs_only_speed() {
    let mut it = Fixture::new(Mode::Real).await;
    it.server.kill();
    let (follower, expected) = (it.follower(), it.put(50, 3).await);
    it.until(&follower, Source::Sql, &expected).await;
    it.server.restart();
    it.until(&follower, Source::Redis, &expected).await;

    it.server.signal("STOP");
    let expected = it.put(50, 5).await;
    it.until(&follower, Source::Sql, &expected).await;
    it.server.signal("CONT");
    it.until(&follower, Source::Redis, &expected).await;

    it.redis::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await;
    let expected = it.put(50, 7).await;
    it.until(&follower, Source::Sql, &expected).await;
    it.redis::<()>(&["CONFIG", "SET", "maxmemory", "0"]).await;
    it.until(&follower, Source::Redis, &expected).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL, Kafka and Redis: run under scripts/with-services"]
async fn the_ranking_service_reaches_redis_over_tls() {
    let backing = Backing::new(Mode::Real).await;
    let board = format!("/competitions/{}/board", seed(&backing, 5).await);
    let (mut command, ranking) = part(&backing, "ranking").await;
    command.env("SAGAMILL_REDIS_URL", service("SAGAMILL_TEST_REDIS_TLS_URL"));
    command.env("SSL_CERT_FILE", service("SAGAMILL_TEST_CA_FILE"));
    let _process = Process::spawn(command);
    ranking.answers("/healthz").await;
    let read = async || Some(ranking.get(&board).await).filter(|it| it["read_from"] == "redis");
    assert_eq!(eventually("a board from Redis", read).await["standings"][4]["position"], 5);
}
