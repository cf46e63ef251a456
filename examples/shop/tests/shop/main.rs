//! The shop's services as real processes, on real PostgreSQL, Kafka and Redis.

/// Makes an ignored test of each `async fn`.
macro_rules! on_real_services {
    ($($name:ident),+ $(,)?) => {
        mod real {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs PostgreSQL, Kafka and Redis: run under scripts/with-services"]
            async fn $name() {
                super::$name().await;
            }
        )+}
    };
}

mod bids;
mod events;
mod manual;
mod naive;
mod orders;
mod probes;
mod shop;
