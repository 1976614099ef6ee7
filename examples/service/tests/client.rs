use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    token: String,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Self {
        #[allow(deprecated, reason = "no TLS is spoken, but the client wants a provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let http = http.timeout(Duration::from_secs(120)).build().unwrap();
        Self { http, url: url.into(), token: token.into() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        answer(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        answer(self.request(Method::POST, path).json(&body)).await
    }

    /// Gives the new session's path.
    pub async fn start(&self, prompt: &str) -> String {
        let (status, body) = self.post("/sessions", json!({ "prompt": prompt })).await;
        assert_eq!((status, &body["from"]), (202, &json!(0)), "{body}");
        format!("/sessions/{}", body["session"].as_str().unwrap())
    }

    pub async fn events(&self, session: &str, last: Option<&Value>) -> Events {
        let mut request = self.request(Method::GET, &format!("{session}/events"));
        if let Some(last) = last {
            request = request.header("Last-Event-ID", last["position"].to_string());
        }
        let response = request.send().await.unwrap().error_for_status().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events { response, unread: Vec::new(), searched: 0 }
    }

    /// Every logged event, once the session's run has ended.
    pub async fn log(&self, session: &str) -> Vec<Value> {
        self.events(session, None).await.logged().await
    }

    /// How the session's run ends.
    pub async fn status(&self, session: &str) -> Value {
        self.log(session).await.pop().unwrap()["status"].take()
    }

    pub async fn approve_all(&self, session: &str) {
        for call in self.get(&format!("{session}/calls")).await.1["pending"].as_array().unwrap() {
            let path = format!("{session}/calls/{}", call["id"].as_str().unwrap());
            let (status, body) = self.post(&path, json!("approve")).await;
            assert!(matches!(status, 200 | 202), "{body}");
        }
    }
}

pub async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

pub struct Events {
    response: Response,
    unread: Vec<u8>,
    searched: usize,
}

impl Events {
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            let Some(end) = self.unread[self.searched..].windows(2).position(|it| it == b"\n\n")
            else {
                self.searched = self.unread.len().saturating_sub(1);
                self.unread.extend(self.response.chunk().await.unwrap()?);
                continue;
            };
            let rest = self.unread.split_off(std::mem::take(&mut self.searched) + end + 2);
            let message = String::from_utf8(std::mem::replace(&mut self.unread, rest)).unwrap();
            let field = |name| message.lines().find_map(|line| line.strip_prefix(name));
            let Some(data) = field("data: ") else { continue };
            let event: Value = serde_json::from_str(data).unwrap();
            let id = (event["logged"] == true).then(|| event["position"].to_string());
            assert_eq!(field("id: "), id.as_deref());
            return Some(event);
        }
    }

    pub async fn until(&mut self, kind: &str) -> Value {
        loop {
            let event = self.next().await.unwrap();
            if event["type"] == kind {
                return event;
            }
        }
    }

    /// The logged events from here to the stream's end.
    pub async fn logged(&mut self) -> Vec<Value> {
        let mut logged = Vec::new();
        while let Some(event) = self.next().await {
            logged.extend((event["logged"] == true).then_some(event));
        }
        logged
    }
}

/// Each call's tool, input and result, in order: `refund 7 done`.
pub fn calls(log: &[Value]) -> Vec<String> {
    let results = log.iter().filter(|event| event["type"] == "call_finished");
    let describe = |event: &Value| {
        let result = &event["result"];
        let started =
            log.iter().find(|it| it["type"] == "call_started" && it["call_id"] == result["id"]);
        let order = started.map_or("-".into(), |started| started["input"]["id"].to_string());
        format!("{} {order} {}", result["name"], result["status"]).replace('"', "")
    };
    results.map(describe).collect()
}
