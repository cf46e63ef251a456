//! The shop's two Rust services, a subcommand each.

mod auction;
mod cents;
mod wallet;
mod web;

use std::io::IsTerminal;

use clap::Parser;
use sagamill::participant::stop_on_signal;
use tracing_subscriber::EnvFilter;

#[derive(Parser)]
#[command(about)]
enum Service {
    /// Customers' money and loyalty points, in PostgreSQL.
    Wallet(wallet::Settings),
    /// Items and their bids, in Redis.
    Auction(auction::Settings),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(std::io::stdout().is_terminal())
        .init();
    match Service::parse() {
        Service::Wallet(settings) => wallet::serve(settings, stop_on_signal()).await,
        Service::Auction(settings) => auction::serve(settings, stop_on_signal()).await,
    }
}
