use std::ffi::CStr;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context;
use rdkafka::bindings;
use rdkafka::producer::{BaseProducer, Producer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::long_poll;
use super::settings::blank_config;

/// librdkafka's in-memory broker, on a port of our choosing. It forgets everything when dropped.
pub struct EmbeddedBroker {
    address: SocketAddr,
    _forwarder: AbortOnDropHandle<()>,
    /// The cluster lives as long as this client.
    _owner: BaseProducer,
}

impl EmbeddedBroker {
    /// Listens on 127.0.0.1. Port 0 picks a free one.
    pub async fn start(port: u16) -> anyhow::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("the embedded broker cannot listen on port {port}"))?;
        let address = listener.local_addr()?;
        let owner: BaseProducer =
            blank_config().set("test.mock.num.brokers", "1").set("log_level", "3").create()?;
        // SAFETY: a client made with `test.mock.num.brokers` has a cluster for as long as it lives,
        // and the cluster copies the host name. rdkafka does not wrap these calls.
        let inner = unsafe {
            let cluster = bindings::rd_kafka_handle_mock_cluster(owner.client().native_ptr());
            let inner =
                CStr::from_ptr(bindings::rd_kafka_mock_cluster_bootstraps(cluster)).to_owned();
            bindings::rd_kafka_mock_broker_set_host_port(
                cluster,
                1,
                c"127.0.0.1".as_ptr(),
                address.port().into(),
            );
            bindings::rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 100);
            bindings::rd_kafka_mock_set_group_consumer_heartbeat_interval_ms(cluster, 250);
            bindings::rd_kafka_mock_set_group_consumer_session_timeout_ms(cluster, 3000);
            inner
        };
        let forwarder = tokio::spawn(forward(listener, inner.to_str()?.parse()?));
        Ok(Self { address, _forwarder: AbortOnDropHandle::new(forwarder), _owner: owner })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// The cluster's own port is random and cannot be set.
async fn forward(listener: TcpListener, inner: SocketAddr) {
    let (mut connections, produced) = (JoinSet::new(), watch::Sender::default());
    loop {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let produced = produced.clone();
        connections.spawn(async move {
            let broker = TcpStream::connect(inner).await?;
            client.set_nodelay(true)?;
            broker.set_nodelay(true)?;
            long_poll::carry(client, broker, produced).await
        });
    }
}
