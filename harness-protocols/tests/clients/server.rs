//! Serves the scripted agent over both protocols: `test-server FOLDER PORT`. It prints its address.

mod agent;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use harness_context::FileStore;
use harness_core::BoxError;
use harness_protocols::web::{Chats, UserChats};

type User = State<UserChats>;
type Id = Path<String>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let [_, folder, port] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a folder and a port".into());
    };
    let agent = agent::agent().store(FileStore::new(folder)).build()?;
    let user = Chats::new(agent).page_tools(["locate"]).accept_declared_tools().user("tester");
    let typed = async |user: User, body: Bytes| {
        user.0.task(|task| task.output::<serde_json::Value>()).ag_ui(&body).await
    };
    let app = axum::Router::new()
        .route("/vercel", post(async |user: User, body: Bytes| user.vercel(&body).await))
        .route("/vercel/{id}", get(async |user: User, id: Id| user.vercel_messages(&id).await))
        .route(
            "/vercel/{id}/stream",
            get(async |user: User, id: Id| user.vercel_reconnect(&id).await),
        )
        .route("/ag-ui", post(async |user: User, body: Bytes| user.ag_ui(&body).await))
        .route("/ag-ui/{id}", post(async |user: User, id: Id| user.ag_ui_reconnect(&id).await))
        .route("/typed", post(typed));
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app.with_state(user)).await?)
}
