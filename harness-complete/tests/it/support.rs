//! The projects, models and servers that the tests share.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use harness_complete::{Completer, Cursor, Filler, Index};
use harness_core::model::{Reply, model_fn};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| project.put(path, text));
        project
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub(crate) fn put(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub(crate) fn index(&self) -> Index {
        let index = Index::for_agent(harness_sdk::coding_agent(self.0.path())).unwrap();
        assert_eq!(index.refresh(), [""; 0]);
        index
    }

    pub(crate) fn completer(&self, filler: Filler) -> Completer {
        Completer::new(self.index()).filler(filler)
    }
}

/// The cursor is at the `‸`.
pub(crate) fn cursor(path: &str, text: &str) -> Cursor {
    let (before, after) = text.split_once('‸').unwrap();
    Cursor::new(path, before, after)
}

pub(crate) type Log<T> = Arc<Mutex<Vec<T>>>;

/// A chat model that makes its reply from what it is shown, and all that it was shown.
pub(crate) fn chat(
    reply: impl Fn(&str) -> String + Send + Sync + Clone + 'static,
) -> (Filler, Log<String>) {
    let shown = Log::default();
    let log = shown.clone();
    let model = model_fn(async move |request| {
        let text = request.messages()[0].text();
        log.lock().unwrap().push(text.clone());
        Ok(Reply::text(reply(&text)))
    });
    (Filler::chat(model), shown)
}

/// A server that always answers alike. Gives its address, and each request's head and body.
pub(crate) async fn server(status: u16, answer: Value) -> (String, Log<(String, Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Log::default());
    let (log, answer) = (requests.clone(), answer.to_string());
    tokio::spawn(async move {
        loop {
            let (mut stream, mut head) =
                (BufReader::new(listener.accept().await.unwrap().0), String::new());
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            let length =
                head.lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap()];
            stream.read_exact(&mut body).await.unwrap();
            log.lock().unwrap().push((head, serde_json::from_slice(&body).unwrap()));
            let head = format!(
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}",
                answer.len()
            );
            stream.write_all(format!("{head}\r\n\r\n{answer}").as_bytes()).await.unwrap();
        }
    });
    (url, requests)
}
