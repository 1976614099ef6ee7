//! `harness sessions`, `harness approve` and `harness deny`.

use futures::TryStreamExt;
use harness_core::session::{Answer, Needs, PendingCall, SessionError};
use harness_core::store::{SessionQuery, StoredSession};
use harness_core::{EventKind, Status};
use harness_sdk::Project;
use serde_json::{Value, json};

use crate::args::Calls;
use crate::output::{pending_json, subtype};
use crate::problem::Problem;
use crate::terminal::{note, one_line, print};

pub(crate) async fn list(
    project: &Project,
    query: SessionQuery,
    as_json: bool,
) -> Result<(), Problem> {
    let mut rows = Vec::new();
    for stored in project.sessions().list(query).await? {
        rows.push(summary(project, stored).await);
    }
    if as_json {
        return Ok(print(&Value::from(rows).to_string())?);
    }
    if rows.is_empty() {
        note("this folder has no sessions");
    }
    for row in rows {
        let [id, updated, status, prompt] = ["session_id", "updated", "status", "prompt"]
            .map(|field| row[field].as_str().unwrap_or_default());
        print(&format!("{id:36}  {updated}  {status:22}  {}", one_line(prompt, 60)))?;
    }
    Ok(())
}

pub(crate) async fn summary(project: &Project, stored: StoredSession) -> Value {
    let (id, sessions) = (&stored.info.id, project.sessions());
    let (mut first_prompt, mut ended, mut pending) = (None, None, Vec::new());
    let read = async {
        let mut events = sessions.events(id, 0).await?;
        while let Some(event) = events.try_next().await? {
            match event.kind {
                EventKind::Started { prompt, .. } => {
                    (first_prompt, ended) = (first_prompt.take().or(prompt), None)
                }
                EventKind::Ended { status, .. } => ended = Some(status),
                _ => {}
            }
        }
        if ended.is_none_or(|status| !Status::is_done(status)) {
            pending = sessions.pending(id).await?;
        }
        Ok::<_, SessionError>(())
    };
    let status = match read.await {
        Ok(()) => ended.map_or("unfinished", subtype),
        Err(error) => {
            note(&format!("warning: {error}"));
            "unreadable"
        }
    };
    json!({
        "session_id": id,
        "updated": humantime::format_rfc3339_seconds(stored.updated.max(std::time::UNIX_EPOCH)).to_string(),
        "status": status,
        "prompt": first_prompt.map(|prompt| one_line(&prompt.text(), 200)),
        "forked_from": stored.info.forked_from,
        "pending": pending.iter().map(pending_json).collect::<Vec<_>>(),
    })
}

pub(crate) async fn answer(
    project: &Project,
    Calls { id, call }: Calls,
    answer: Answer,
) -> Result<(), Problem> {
    let session = project.sessions().open(&id).await?;
    let pending = session.pending().await?;
    // A question can be denied too.
    let is_meant = |pending: &&PendingCall| {
        pending.needs == Needs::Approval || matches!(answer, Answer::Deny(_))
    };
    let chosen: Vec<_> = match call {
        Some(call) => vec![call],
        None => pending.iter().filter(is_meant).map(|pending| pending.id.clone()).collect(),
    };
    match (&answer, chosen.len()) {
        (_, 0) => {
            return Err(Problem::failure(format!("no call of session {id} waits for approval")));
        }
        (Answer::Edit(_), 2..) => {
            return Err(Problem::misuse("--input edits one call; name it with --call"));
        }
        _ => {}
    }
    for call in chosen {
        session.answer(&call, answer.clone()).await?;
        let Some(PendingCall { tool, input, .. }) =
            pending.iter().find(|pending| pending.id == call)
        else {
            continue;
        };
        print(&match &answer {
            Answer::Deny(_) => format!("denied {call}: {tool} {input}"),
            Answer::Edit(input) => format!("approved {call}: {tool} {input}"),
            _ => format!("approved {call}: {tool} {input}"),
        })?;
    }
    note(&format!("go on with `harness --resume {id}`"));
    Ok(session.close().await?)
}
