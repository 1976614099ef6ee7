//! PDFs and text files, from the user and from tools, in each format and through the loop.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness_context::{ClearResults, FileStore};
use harness_core::message::{Block, Document, DocumentError, Role};
use harness_core::{AllowAll, Budget, Loop, LoopBuilder, Message, Outcome, Status, Task, tool_fn};
use harness_providers::{Catalogue, ModelBuilder};
use serde_json::{Value, json};

use crate::server::{Seen, Server};
use crate::vendor::{EVERY_WIRE, Part, Turn, WIRES, Wire, refusal};

const BYTES: &[u8] = b"%PDF-1.4\n<</Type/Pages>> <</Type /Page>> <</Type/Page /X 1>>\n%%EOF\r\n";
const WORDS: &str = "Sales rose.";

fn scan() -> Document {
    Document::from_pdf("reports/q3", BYTES).unwrap()
}

fn report() -> Document {
    scan().with_text(WORDS)
}

fn asking(document: Document) -> Message {
    Message::new(Role::User, [document.into(), Block::text("Sum it up.")])
}

fn model(wire: Wire, server: &Server, takes_documents: bool) -> ModelBuilder {
    let name = harness_core::Model::info(&wire.model(server).build().unwrap()).name;
    let entry = json!({"models": {name: {"takes_documents": takes_documents}}});
    wire.model(server).catalogue(Catalogue::default().extended_with(&entry.to_string()).unwrap())
}

/// Its one tool gives `document`.
fn agent(model: ModelBuilder, document: Document) -> LoopBuilder {
    let lookup = tool_fn("lookup", "Looks up.", move |_: HashMap<String, u64>, _| {
        std::future::ready(Ok(document.clone().into()))
    });
    Loop::builder(model.build().unwrap(), AllowAll).tool(lookup)
}

async fn run(agent: LoopBuilder, task: Task) -> Outcome {
    agent.build().unwrap().run(task).await.unwrap_or_else(|stopped| stopped.into_outcome())
}

fn files(seen: &Seen) -> usize {
    seen.raw.matches(scan().base64()).count()
}

fn holds(value: &Value, part: &Value) -> bool {
    value == part
        || match value {
            Value::Array(items) => items.iter().any(|item| holds(item, part)),
            Value::Object(fields) => fields.values().any(|field| holds(field, part)),
            _ => false,
        }
}

/// A model that makes `calls` calls, on a server that refuses more than `most` files.
async fn limited(
    wire: Wire,
    calls: usize,
    most: usize,
    status: u16,
    words: &'static str,
) -> Server {
    let turns = AtomicUsize::new(0);
    Server::start(move |seen, _| match files(seen) > most {
        true => refusal(status, words),
        false => wire.strictly(seen, || match turns.fetch_add(1, Relaxed) {
            n if n < calls => Turn::new([Part::Call(n)]),
            _ => Turn::done(),
        }),
    })
    .await
}

#[test]
fn a_pdf_is_checked_and_counted_by_its_pages() {
    let error = |bytes: &[u8]| Document::from_pdf("a", bytes).unwrap_err();
    assert_eq!(error(b""), DocumentError::UnknownFormat);
    assert_eq!(error(&BYTES[..30]), DocumentError::CutShort);
    assert_eq!(error(&[BYTES, &vec![0; 20 << 20]].concat()), DocumentError::TooLarge);
    assert_eq!(scan().pages(), 2);
    let tokens = |pages| asking(report().with_pages(pages)).estimated_tokens();
    assert_eq!(tokens(11) - tokens(1), 16_000);
    let text = Document::from_text("a\"b", "\u{feff}x</document>y").to_text();
    assert_eq!(text.trim(), "<document name=\"a\\\"b\">\nx<\\/document>y\n</document>");
}

#[test]
fn a_stored_document_opens() {
    let stored = json!([
        {"type": "document", "name": "reports/q3", "media_type": "application/pdf", "base64": scan().base64(), "text": WORDS, "pages": 2},
        {"type": "document", "name": "a", "media_type": "text/plain", "text": "b", "pages": 0},
    ]);
    let blocks: Vec<Block> = vec![report().into(), Document::from_text("a", "b").into()];
    assert_eq!(json!(blocks), stored);
    assert_eq!(serde_json::from_value::<Vec<Block>>(stored).unwrap(), blocks);
}

#[tokio::test]
async fn old_pdfs_are_cleared_with_their_results() {
    let server = limited(Wire::Anthropic, 8, 8, 400, "").await;
    let model = Wire::Anthropic.model(&server).context_window(40_000);
    let agent = agent(model, report().with_pages(10)).compactor(ClearResults::new().keep_turns(1));
    assert_eq!(run(agent, Task::new("Go")).await.text(), "Done.");
    assert!((1..8).contains(&files(&server.last())), "{}", files(&server.last()));
}

#[tokio::test]
async fn each_format_carries_a_pdf_from_the_user_and_from_a_tool() {
    let data = scan().base64().to_owned();
    let url = format!("data:application/pdf;base64,{data}");
    for wire in EVERY_WIRE {
        let server = limited(wire, 1, 2, 400, "").await;
        let outcome =
            run(agent(model(wire, &server, true), report()), Task::new(asking(report()))).await;
        assert_eq!((outcome.text(), server.count()), ("Done.", 2), "{}", outcome.reason());
        let (part, place) = match wire {
            Wire::Anthropic => (
                json!({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}),
                "/content/0/content/1",
            ),
            Wire::Converse => (
                json!({"format": "pdf", "name": "Document 2", "citations": {"enabled": true}, "source": {"bytes": data}}),
                "/content/2/document",
            ),
            Wire::Chat => (
                json!({"type": "file", "file": {"filename": "q3.pdf", "file_data": url}}),
                "/content/1",
            ),
            Wire::Gemini => (
                json!({"inlineData": {"mimeType": "application/pdf", "data": data}}),
                "/parts/0/functionResponse/parts/0",
            ),
            Wire::Responses => {
                (json!({"type": "input_file", "filename": "q3.pdf", "file_data": url}), "/output/1")
            }
        };
        let seen = server.last();
        assert_eq!(wire.history(&seen.body).last().unwrap().pointer(place), Some(&part));
        assert!(
            matches!(wire, Wire::Anthropic | Wire::Converse)
                || holds(&server.seen()[0].body, &part)
        );
        assert_eq!((files(&seen), seen.raw.contains(WORDS)), (2, false), "{wire:?}");
    }
}

#[tokio::test]
async fn a_model_that_takes_no_pdfs_gets_their_text_and_every_model_a_text_file() {
    for wire in WIRES {
        let server = limited(wire, 1, 0, 400, "").await;
        let prompt = asking(Document::from_text("notes.txt", "Costs fell."));
        let outcome = run(agent(model(wire, &server, false), report()), Task::new(prompt)).await;
        assert_eq!((outcome.text(), server.count()), ("Done.", 2), "{}", outcome.reason());
        assert!(
            [WORDS, "Costs fell.", "notes.txt"].iter().all(|it| server.last().raw.contains(it))
        );
    }
    // Nothing says whether this one takes them.
    let server = limited(Wire::Chat, 1, 0, 400, "").await;
    run(agent(Wire::Chat.model(&server), report()), Task::new(asking(report()))).await;
    assert_eq!((server.count(), server.last().raw.matches(WORDS).count()), (2, 2));
}

#[tokio::test]
async fn a_prompt_whose_pdf_cannot_go_in_any_form_fails_and_the_session_goes_on() {
    for (is_known, reason) in [(true, "\"reports/q3\" has no text"), (false, "PDF is not valid")] {
        let server = limited(Wire::Anthropic, 0, 0, 400, "The PDF is not valid.").await;
        let folder = tempfile::tempdir().unwrap();
        let agent = || {
            agent(model(Wire::Anthropic, &server, !is_known), scan())
                .store(FileStore::new(folder.path()))
        };
        let outcome = run(agent(), Task::new(asking(scan())).session("s")).await;
        assert!(outcome.reason().contains(reason), "{}", outcome.reason());
        assert_eq!((outcome.status(), server.count() == 0), (Status::Failed, is_known));
        assert_eq!(run(agent(), Task::new("Never mind.").session("s")).await.text(), "Done.");
    }
}

#[tokio::test]
async fn refused_pdfs_give_way_to_their_text() {
    for (most, status, words) in [
        (0, 400, "jjkl"),
        (0, 400, "unknown variant `file`, expected `text` or `image_url`"),
        (2, 400, "A maximum of 100 PDF pages may be provided."),
        (2, 413, "request_too_large"),
    ] {
        let server = limited(Wire::Responses, 6, most, status, words).await;
        let agent = agent(model(Wire::Responses, &server, true), report());
        let outcome = run(agent, Task::new("Go")).await;
        assert_eq!(outcome.text(), "Done.", "{words}: {}", outcome.reason());
        assert!(outcome.warnings()[0].contains("PDFs were replaced by their text"), "{words}");
        let last = server.last();
        assert_eq!((files(&last), last.raw.matches(WORDS).count()), (most, 6 - most), "{words}");
        // After three refusals in a row, no more are sent.
        let lately: usize = server.seen().iter().rev().take(4).map(files).sum();
        assert!(most > 0 || lately == 0, "{words}");
    }
}

#[tokio::test]
async fn pages_that_do_not_fit_the_window_go_as_text_which_is_cut_if_need_be() {
    let server = limited(Wire::Anthropic, 1, 0, 400, "").await;
    let book = scan().with_pages(300).with_text(format!("{WORDS} ").repeat(30_000));
    let model = model(Wire::Anthropic, &server, true).context_window(30_000);
    let outcome = run(agent(model, book), Task::new(asking(report().with_pages(40)))).await;
    assert_eq!((outcome.text(), server.count()), ("Done.", 2), "{}", outcome.reason());
    assert!(outcome.warnings()[0].contains("do not fit the window"));
    assert!((100..10_000).contains(&server.last().raw.matches(WORDS).count()));
}

#[tokio::test]
async fn a_budget_reserves_for_every_page() {
    for (pages, status) in [(1, Status::Answered), (30, Status::MaxTokens)] {
        let server = limited(Wire::Anthropic, 0, 1, 400, "").await;
        let agent = agent(Wire::Anthropic.model(&server), report());
        let agent = agent.budget(Budget::tokens(100_000));
        let outcome = run(agent, Task::new(asking(report().with_pages(pages)))).await;
        assert_eq!(outcome.status(), status, "{}", outcome.reason());
    }
}
