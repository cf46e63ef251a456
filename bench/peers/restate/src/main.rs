//! The standard saga for Restate, with its Rust SDK.

use restate_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const STEPS: [(&str, &str); 3] = [
    ("ReserveSeat", "ReleaseSeat"),
    ("OpenAccount", "CloseAccount"),
    ("EnrolInRanking", "LeaveRanking"),
];

#[derive(Serialize, Deserialize)]
struct Command {
    name: String,
    data: Value,
}

fn answer(command: &Command) -> HandlerResult<Json<Value>> {
    if command.name == "EnrolInRanking" && command.data["reject"] == true {
        return Err(TerminalError::new("refused").into());
    }
    Ok(Json(json!({"ok": true})))
}

/// Runs the steps, and after a rejection undoes those that succeeded, last first.
macro_rules! saga {
    ($input:expr, |$command:ident| $send:expr) => {{
        let command = |name: &str| Command { name: name.into(), data: $input.clone() };
        for (done, (action, _)) in STEPS.iter().enumerate() {
            let $command = command(action);
            if $send.await.is_err() {
                for (_, compensation) in STEPS[..done].iter().rev() {
                    let $command = command(compensation);
                    $send.await?;
                }
                return Err(TerminalError::new_with_code(409, "compensated").into());
            }
        }
        Ok(Json(json!({"status": "completed"})))
    }};
}

struct Participant;

#[service]
impl Participant {
    #[handler]
    async fn handle(&self, _: Context<'_>, command: Json<Command>) -> HandlerResult<Json<Value>> {
        answer(&command.0)
    }
}

struct InProcess;

#[workflow]
impl InProcess {
    #[handler]
    async fn run(
        &self,
        ctx: WorkflowContext<'_>,
        input: Json<Value>,
    ) -> HandlerResult<Json<Value>> {
        saga!(input.0, |command| ctx.run(|| async move { answer(&command) }))
    }
}

struct Calls;

#[workflow]
impl Calls {
    #[handler]
    async fn run(
        &self,
        ctx: WorkflowContext<'_>,
        input: Json<Value>,
    ) -> HandlerResult<Json<Value>> {
        saga!(input.0, |command| ctx
            .service_client::<ParticipantClient>()
            .handle(Json(command))
            .call())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).ok_or("usage: restate-peer IP:PORT")?;
    let socket = tokio::net::TcpSocket::new_v4()?;
    // The SDK's own listener leaves Nagle's algorithm on. Connections inherit this.
    socket.set_nodelay(true)?;
    socket.bind(address.parse()?)?;
    let endpoint = Endpoint::builder().bind(Participant).bind(InProcess).bind(Calls).build();
    HttpServer::new(endpoint).serve(socket.listen(1024)?).await;
    Ok(())
}
