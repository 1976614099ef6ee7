use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, answer, calls};
use super::{ACME, Instance, gated, quick, settings};

const ROUTES: [(Method, &str); 6] = [
    (Method::GET, "/events"),
    (Method::GET, "/calls"),
    (Method::POST, "/calls/any"),
    (Method::POST, "/prompts"),
    (Method::POST, "/resume"),
    (Method::POST, "/cancel"),
];

async fn call(client: &Client, method: Method, path: &str) -> (u16, Value) {
    let body = if path.contains("/calls/") { json!("approve") } else { json!({"prompt": "Hi"}) };
    answer(client.request(method, path).json(&body)).await
}

#[tokio::test]
async fn refunds_wait_for_their_answers_and_happen_once() {
    let folder = tempfile::tempdir().unwrap();
    let Instance { acme, stop: _stop, .. } = Instance::on(folder.path(), quick()).await;
    let session = acme.start("Refund orders 7 and 8").await;
    assert_eq!(acme.status(&session).await, "paused");

    let pending = acme.get(&format!("{session}/calls")).await.1["pending"].take();
    let [first, second] =
        [0, 1].map(|at| format!("{session}/calls/{}", pending[at]["id"].as_str().unwrap()));
    assert_eq!(acme.post(&first, json!({"error": "no"})).await.0, 422);
    assert_eq!(acme.post(&first, json!("approve")).await, (200, json!({"pending": [pending[1]]})));
    assert_eq!(acme.post(&first, json!("approve")).await.0, 409);
    assert_eq!(acme.post(&second, json!({"deny": "It has arrived."})).await.0, 202);

    let mut made = calls(&acme.log(&session).await);
    made.sort();
    assert_eq!(
        made,
        ["find_order 7 done", "find_order 8 done", "refund - denied", "refund 7 done"]
    );
    assert_eq!(acme.status(&session).await, "answered");
}

#[tokio::test]
async fn a_run_is_cancelled_and_resumed_and_its_session_takes_one_at_a_time() {
    let (folder, (model, gate)) = (tempfile::tempdir().unwrap(), gated(0));
    let Instance { acme, stop: _stop, .. } = Instance::on(folder.path(), model).await;
    let session = acme.start("Where is order 7?").await;
    let post = async |route| call(&acme, Method::POST, &format!("{session}{route}")).await;
    assert_eq!(post("/prompts").await.0, 409);
    assert_eq!(post("/cancel").await.0, 202);
    assert_eq!(acme.status(&session).await, "cancelled");
    assert_eq!(post("/cancel").await.0, 409);

    gate.add_permits(3);
    assert_eq!(post("/resume").await.0, 202);
    assert_eq!(acme.status(&session).await, "answered");
    let from = post("/prompts").await.1["from"].take();
    let events = acme.request(Method::GET, &format!("{session}/events?from={from}"));
    let events = events.send().await.unwrap().text().await.unwrap();
    assert!(
        events.contains("What is the order's number?") && !events.contains("Order 7"),
        "{events}"
    );
}

#[tokio::test]
async fn every_route_needs_a_token() {
    let folder = tempfile::tempdir().unwrap();
    let Instance { acme, stop: _stop, .. } = Instance::on(folder.path(), quick()).await;
    let session = acme.start("Hi").await;
    let mut routes = ROUTES.map(|(method, route)| (method, format!("{session}{route}"))).to_vec();
    routes.extend([Method::GET, Method::POST].map(|method| (method, "/sessions".into())));
    routes.push((Method::GET, "/budget".into()));
    for token in ["", &ACME[1..], &format!("{ACME}0")] {
        let stranger = Client::new(&acme.url, token);
        for (method, path) in routes.clone() {
            assert_eq!(call(&stranger, method, &path).await.0, 401, "{path}");
        }
    }
    let (http, request) = acme.request(Method::GET, "/budget").build_split();
    let mut request = request.unwrap();
    request.headers_mut().clear();
    assert_eq!(http.execute(request).await.unwrap().headers()["www-authenticate"], "Bearer");
}

#[tokio::test]
async fn another_tenants_session_does_not_exist() {
    let (folder, (model, gate)) = (tempfile::tempdir().unwrap(), gated(0));
    let Instance { acme, globex, stop: _stop, .. } = Instance::on(folder.path(), model).await;
    let session = acme.start("Hi").await;
    let id = session.rsplit('/').next().unwrap();
    for (method, route) in ROUTES {
        let unknown = (404, json!({ "error": format!("there is no session {id}") }));
        assert_eq!(call(&globex, method, &format!("{session}{route}")).await, unknown);
    }
    assert_eq!(globex.get("/sessions").await.1, json!({"sessions": []}));
    assert_eq!(acme.get("/sessions").await.1, json!({"sessions": [id]}));
    gate.add_permits(1);
    assert_eq!(acme.status(&session).await, "answered");
}

#[tokio::test]
async fn each_tenant_has_a_budget_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let variables =
        [("HARNESS_SESSIONS", folder.path().to_str().unwrap()), ("HARNESS_TENANT_BUDGET", "3000")];
    let Instance { acme, globex, stop: _stop, .. } = Instance::with(&variables, quick()).await;
    let many: String = (1..40).map(|order| format!("{order} ")).collect();
    assert_eq!(acme.status(&acme.start(&many).await).await, "max_tokens");
    assert!((1..=3000).contains(&acme.get("/budget").await.1["spent"].as_u64().unwrap()));
    assert_eq!(globex.get("/budget").await.1, json!({"spent": 0, "reserved": 0}));
    assert_eq!(globex.status(&globex.start("Order 7?").await).await, "answered");
}

#[tokio::test]
async fn a_tenant_at_its_limit_is_refused_and_no_other_is() {
    let folder = tempfile::tempdir().unwrap();
    let instance = Instance::on(folder.path(), quick()).await;
    let (session, tenant) = (instance.acme.start("Hi").await, &instance.service.tenants[0]);
    let all = |allowance: &crate::tenants::Allowance| {
        Vec::from_iter(std::iter::from_fn(|| allowance.take().ok()))
    };
    let streams = all(&tenant.streams);
    assert_eq!(instance.acme.get(&format!("{session}/events")).await.0, 429);
    drop(streams);
    instance.acme.log(&session).await;
    let _runs = all(&tenant.runs);
    assert_eq!(instance.acme.post("/sessions", json!({"prompt": "Hi"})).await.0, 429);
    instance.globex.start("Hi").await;
}

#[tokio::test]
async fn bad_requests_are_explained_and_create_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let Instance { acme, stop: _stop, .. } = Instance::on(folder.path(), quick()).await;
    let create = || acme.request(Method::POST, "/sessions");
    for (request, expected, advice) in [
        (create().body("{}"), 415, "Content-Type"),
        (create().json(&json!({"promt": "Hi"})), 422, "promt"),
        (create().json(&json!({"prompt": " \n"})), 422, "empty"),
        (create().json(&json!({"prompt": "x".repeat(2 << 20)})), 413, "limit"),
        (acme.request(Method::GET, "/sessions?from=-1"), 400, "from"),
        (acme.request(Method::GET, "/sessions/a%2Fb/events"), 404, "not a session id"),
        (acme.request(Method::GET, "/sessions/a/events").header("Last-Event-ID", "x"), 400, "id"),
    ] {
        let (status, body) = answer(request).await;
        assert!(status == expected && body["error"].as_str().unwrap().contains(advice), "{body}");
    }
    assert_eq!(acme.get("/sessions").await.1, json!({"sessions": []}));
}

#[test]
fn it_starts_only_with_sound_tokens_and_on_loopback() {
    let read = |tenants: &str| settings(&[("HARNESS_TENANTS", &tenants.replace("TOKEN", ACME))]);
    assert!(read("acme=TOKEN,\r\n").unwrap().listen.ip().is_loopback());
    for tenants in ["", "TOKEN", "=TOKEN", "a=short", "a=TOKEN b=TOKEN", "a=TOKEN,b=TOKEN"] {
        let error = read(tenants).err().unwrap();
        assert!(error.contains("HARNESS_TENANTS") && !error.contains(ACME), "{error}");
    }
}
