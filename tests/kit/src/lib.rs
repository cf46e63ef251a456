//! What the tests of Sagamill and of its examples share.

mod api;
mod backing;
mod process;
mod sql;
mod tap;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use api::Api;
pub use backing::{Backing, Mode, free_port, service};
pub use process::Process;
pub use sql::{count, open, rows};
pub use tap::Tap;

/// How long a test waits for anything before it fails.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `look` gives something.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(
            (began.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)),
        )
        .await;
    }
}

/// Waits until `look` gives `expected`.
pub async fn eventually_eq<T: PartialEq + Debug>(
    what: &str,
    expected: T,
    mut look: impl AsyncFnMut() -> T,
) {
    let began = Instant::now();
    eventually(what, async || {
        let found = look().await;
        assert!(
            found == expected || began.elapsed() < PATIENCE,
            "{what}: {found:?}, not {expected:?}"
        );
        (found == expected).then_some(())
    })
    .await;
}

/// Makes two tests of each `async fn name(mode: Mode)`: one on the embedded defaults, and one
/// on real services that runs with `--include-ignored`.
#[macro_export]
macro_rules! in_both_modes {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn embedded() {
                super::$name($crate::Mode::Embedded).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs PostgreSQL, Kafka and Redis: run under scripts/with-services"]
            async fn real() {
                super::$name($crate::Mode::Real).await;
            }
        }
    )+};
}

/// Makes a test of each `async fn name()` that needs real services.
#[macro_export]
macro_rules! with_services {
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
