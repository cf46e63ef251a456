//! A short competition, told as it happens. All that is printed comes from the services' answers.

use anyhow::ensure;
use serde_json::{Value, json};
use uuid::Uuid;

use super::client::{Client, persist};

const SEED_MONEY: i64 = 100_000;
const SEATS: usize = 5;
/// Who, which way, how many, of what.
const TRADES: [(&str, &str, i64, &str); 4] = [
    ("Ada", "buy", 600, "ACME"),
    ("Grace", "buy", 350, "BOLT"),
    ("Edsger", "buy", 2_000, "CRUX"),
    ("Barbara", "buy", 200, "BOLT"),
];

pub struct Stage {
    pub orchestrator: Client,
    pub competition: Client,
    pub asset: Client,
    pub ranking: Client,
}

impl Stage {
    pub async fn introduce(&self) -> anyhow::Result<()> {
        let Self { orchestrator, competition, asset, ranking } = self;
        let parts = [
            ("orchestrator", orchestrator, "/readyz"),
            ("competition", competition, "/healthz"),
            ("asset", asset, "/healthz"),
            ("ranking", ranking, "/healthz"),
        ];
        for (name, part, probe) in parts {
            persist(async || part.get(probe).await).await?;
            println!("  {name:<13} {part}");
        }
        Ok(())
    }

    pub async fn play(&self) -> anyhow::Result<()> {
        let id = &format!("demo-{}", &Uuid::new_v4().simple().to_string()[..8]);
        let new = json!({
            "id": id, "name": "Demo Cup", "seed_money": SEED_MONEY,
            "min_entrants": 2, "max_entrants": SEATS,
        });
        self.competition.post("/competitions", new).await?;
        println!("\nRegistration for {id}: {SEATS} seats, {} each", money(&SEED_MONEY.into()));
        for name in ["Ada", "Grace", "Alan", "Edsger", "Donald"] {
            self.enrol("registration", id, name, "completed").await?;
        }
        self.enrol("registration", id, "Barbara", "compensated").await?;
        self.enrol("cancellation", id, "Alan", "completed").await?;
        self.enrol("registration", id, "Barbara", "completed").await?;

        println!("\nTrading");
        self.set_prices(json!({"ACME": 150, "BOLT": 280, "CRUX": 45})).await?;
        self.competition.post(&format!("/competitions/{id}/start"), json!({})).await?;
        for order in TRADES {
            self.trade(id, order).await?;
        }
        self.set_prices(json!({"ACME": 171, "BOLT": 336, "CRUX": 39})).await?;
        self.trade(id, ("Ada", "sell", 600, "ACME")).await?;
        let board = persist(async || self.settled_board(id).await).await?;
        let leader = &board["standings"][0];
        let (name, total) = (text(&leader["nickname"]), money(&leader["total"]));
        let source = text(&board["read_from"]);
        println!("  {name} leads the live board with {total} (read from {source})");

        println!("\nFinalization");
        let run = self.orchestrator.run("finalization", json!({"competition_id": id})).await?;
        ensure!(run["status"] == "completed", "the finalization did not complete: {run}");
        let done = list(&run["steps"]).filter(|step| step["status"] == "succeeded");
        println!("  {}", done.map(|step| text(&step["step"])).collect::<Vec<_>>().join(" > "));
        self.print_standings(id).await?;
        self.suggest(id, text(&run["id"]));
        Ok(())
    }

    async fn enrol(&self, saga: &str, id: &str, name: &str, expected: &str) -> anyhow::Result<()> {
        let input = json!({"competition_id": id, "user_id": name.to_lowercase(), "nickname": name});
        let run = self.orchestrator.run(saga, input).await?;
        ensure!(run["status"] == expected, "the {saga} of {name} should be {expected}: {run}");
        let (reason, seat) = (&run["reason"], &run["output"]["seat"]);
        let detail = if reason.is_object() {
            format!("refused as {}: {}", text(&reason["code"]), text(&reason["message"]))
        } else if seat.is_number() {
            format!("seat {seat}, an account and a place on the board")
        } else {
            "account closed, off the board, seat freed".into()
        };
        println!("  {name:<8} {saga} {expected:<12} {detail}");
        Ok(())
    }

    async fn set_prices(&self, prices: Value) -> anyhow::Result<()> {
        self.asset.post("/prices", prices.clone()).await?;
        let prices = prices.as_object().into_iter().flatten();
        let quotes: Vec<String> =
            prices.map(|(symbol, price)| format!("{symbol} {price}")).collect();
        println!("  Prices   {}", quotes.join(", "));
        Ok(())
    }

    async fn trade(&self, id: &str, order: (&str, &str, i64, &str)) -> anyhow::Result<()> {
        let (name, side, quantity, symbol) = order;
        let account = format!("/competitions/{id}/accounts/{}", name.to_lowercase());
        // The market opens when the asset service hears that the competition has started.
        persist(async || {
            ensure!(self.asset.get(&account).await?["market"] == "OPEN", "the market is not open");
            Ok(())
        })
        .await?;
        let order = json!({"side": side, "quantity": quantity, "symbol": symbol});
        let fill = self.asset.post(&format!("{account}/trades"), order).await?;
        let (price, cash) = (&fill["price"], money(&fill["cash"]));
        println!("  {name:<8} {side}s {quantity} {symbol} at {price}, and has {cash} in cash");
        Ok(())
    }

    /// The live board, if it has caught up with every account.
    async fn settled_board(&self, id: &str) -> anyhow::Result<Value> {
        let board = self.ranking.get(&format!("/competitions/{id}/board")).await?;
        for standing in list(&board["standings"]) {
            let user = text(&standing["user_id"]);
            let account = self.asset.get(&format!("/competitions/{id}/accounts/{user}")).await?;
            ensure!(account["total"] == standing["total"], "the board is behind for {user}");
        }
        Ok(board)
    }

    async fn print_standings(&self, id: &str) -> anyhow::Result<()> {
        let results = self.ranking.get(&format!("/competitions/{id}/results")).await?;
        println!("\nStandings\n  #  {:<8} {:>9} {:>8}  Tier", "Entrant", "Total", "Return");
        for result in list(&results["results"]) {
            let (position, total) = (&result["position"], &result["total"]);
            let gain = 100.0 * (total.as_f64().unwrap_or_default() / SEED_MONEY as f64 - 1.0);
            let (name, tier) = (text(&result["nickname"]), text(&result["tier"]));
            println!("  {position}  {name:<8} {:>9} {gain:>+7.1}%  {tier}", money(total));
        }
        Ok(())
    }

    fn suggest(&self, id: &str, run: &str) {
        let Self { orchestrator, competition, ranking, .. } = self;
        let (json, own) = ("-H 'Content-Type: application/json'", id.replace("demo", "mine"));
        println!(
            r#"
Try next
  Open the dashboard at {orchestrator}/

  curl {ranking}/competitions/{id}/board
  curl {orchestrator}/v1/runs/{run}/history

  curl {competition}/competitions {json} \
    -d '{{"id": "{own}", "name": "My Cup", "seed_money": 1000, "max_entrants": 2}}'
  curl {orchestrator}/v1/sagas/registration/runs {json} -H 'Prefer: wait=10' \
    -d '{{"competition_id": "{own}", "user_id": "me", "nickname": "Me"}}'"#
        );
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// With commas between the thousands.
fn money(amount: &Value) -> String {
    let mut digits = amount.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}
