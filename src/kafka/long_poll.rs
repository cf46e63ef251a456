//! The in-memory broker sits out the whole wait of a fetch that finds nothing, even if a record
//! comes meanwhile. So that wait is done here, in front of it, and ends at the next produce.

use std::io;
use std::time::Duration;

use futures::{SinkExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

const PRODUCE: i16 = 0;
const FETCH: i16 = 1;
/// Kafka's own limit on a request.
const FRAME_BYTES: usize = 100 * 1024 * 1024;

/// Carries one client's requests to the broker, and the answers back.
pub(super) async fn carry(
    mut client: TcpStream,
    mut broker: TcpStream,
    produced: watch::Sender<()>,
) -> io::Result<()> {
    let frames = || LengthDelimitedCodec::builder().max_frame_length(FRAME_BYTES).new_codec();
    let ((from_client, to_client), (from_broker, to_broker)) = (client.split(), broker.split());
    // By its correlation id.
    let last_produce = Mutex::new(None::<[u8; 4]>);
    let requests = async {
        let mut requests = FramedRead::new(from_client, frames());
        let mut broker = FramedWrite::new(to_broker, frames());
        let (mut news, mut last_fetch) = (produced.subscribe(), Vec::new());
        while let Some(mut request) = requests.try_next().await? {
            if short(&request, 0) == Some(PRODUCE) {
                *last_produce.lock() = field(&request, 4);
            } else if let Some((at, wait)) = fetch_wait(&request) {
                // The same offsets again mean that the last fetch found nothing. Clients rotate
                // their partitions, so the bytes are compared in any order.
                let mut fetch = request[at..].to_vec();
                fetch.sort_unstable();
                if fetch == last_fetch {
                    let _ = tokio::time::timeout(wait, news.changed()).await;
                }
                news.mark_unchanged();
                last_fetch = fetch;
                request[at..at + 4].fill(0);
            }
            broker.send(request.freeze()).await?;
        }
        Ok(())
    };
    let answers = async {
        let mut answers = FramedRead::new(from_broker, frames());
        let mut client = FramedWrite::new(to_client, frames());
        while let Some(answer) = answers.try_next().await? {
            if field(&answer, 0) == *last_produce.lock() {
                produced.send_replace(());
            }
            client.send(answer.freeze()).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = answers => ended,
    }
}

/// Where a fetch request states its longest wait, and that wait.
fn fetch_wait(request: &[u8]) -> Option<(usize, Duration)> {
    short(request, 0).filter(|kind| *kind == FETCH)?;
    let (version, client_id) = (short(request, 2)?, short(request, 8)?.max(0));
    let mut at = 10 + client_id as usize;
    if version >= 12 {
        // The header's count of tagged fields, of which Kafka defines none.
        request.get(at).filter(|count| **count == 0)?;
        at += 1;
    }
    let replica_id = if version < 15 { 4 } else { 0 };
    let millis = i32::from_be_bytes(field(request, at + replica_id)?);
    Some((at + replica_id, Duration::from_millis(millis.try_into().ok()?)))
}

fn short(frame: &[u8], at: usize) -> Option<i16> {
    field(frame, at).map(i16::from_be_bytes)
}

fn field<const N: usize>(frame: &[u8], at: usize) -> Option<[u8; N]> {
    frame.get(at..)?.first_chunk().copied()
}
