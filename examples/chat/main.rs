//! A chat page and its backend. Ask for a refund, and approve it; a restart in between does no harm.
//!
//! `cargo run --example chat --features chat -- [ADDRESS] [FOLDER]`

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::response::Html;
use axum::routing::{get, post};
use harness_context::FileStore;
use harness_core::model::{Delta, ModelError, Reply, Request, model_fn};
use harness_core::{AllowAll, BoxError, Loop, Tool, tool_fn};
use harness_protocols::web::{Chats, UserChats};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u32,
}

/// Stands in for a real model.
async fn clerk(request: Request) -> Result<Reply, ModelError> {
    let last = &request.messages()[request.messages().len() - 1];
    let order =
        last.text().split(|c: char| !c.is_ascii_digit()).find_map(|it| it.parse::<u32>().ok());
    let text = match (last.result(), order) {
        (Some(result), _) if result.is_error() => "Then I have left the order as it is.",
        (Some(_), _) => "Done. The money is on its way back.",
        (None, Some(order)) => {
            return Ok(Reply::call("refund", format!(r#"{{"order": {order}}}"#)));
        }
        (None, None) => "I can refund an order. What is its number?",
    };
    for word in text.split_inclusive(' ') {
        request.emit(Delta::Text(word));
        tokio::time::sleep(std::time::Duration::from_millis(40)).await;
    }
    Ok(Reply::text(text))
}

/// A real service takes the user from a cookie or a token.
fn user(State(chats): State<Chats>) -> UserChats {
    chats.user("demo")
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let mut args = std::env::args().skip(1);
    let address = args.next().unwrap_or("127.0.0.1:3000".into());
    let folder = args.next().unwrap_or("chat-sessions".into());

    let refund = tool_fn("refund", "Refunds an order.", async |Refund { order }, _| {
        Ok(format!("Refunded order {order}.").into())
    });
    let agent = Loop::builder(model_fn(clerk), AllowAll)
        .tool(refund.needs_approval())
        .store(FileStore::new(folder))
        .build()?;

    let send = async |chats, body: Bytes| user(chats).vercel(&body).await;
    let load = async |chats, id: Path<String>| user(chats).vercel_messages(&id).await;
    let rejoin = async |chats, id: Path<String>| user(chats).vercel_reconnect(&id).await;
    let app = axum::Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/api/chat", post(send))
        .route("/api/chat/{id}", get(load))
        .route("/api/chat/{id}/stream", get(rejoin))
        .route("/api/ag-ui", post(async |chats, body: Bytes| user(chats).ag_ui(&body).await))
        .with_state(Chats::new(agent));

    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("Open http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
