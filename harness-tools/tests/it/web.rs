//! Whatever address the tool asks for, it is connected to a server of the test's own.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use harness_core::model::Reply;
use harness_core::permission::{Approval, Decision, PermissionRequest, policy_fn};
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, Message, Mode, PermissionPolicy, async_trait};
use harness_tools::web::{Network, WebFetch};
use serde_json::{Value, json};

use crate::support::assert_has;

/// From a range that is kept for documentation.
const PUBLIC: &str = "203.0.113.7";

#[derive(Clone)]
struct Internet {
    server: SocketAddr,
    looked_up: Arc<Mutex<Vec<String>>>,
    reached: Arc<Mutex<Vec<String>>>,
}

#[async_trait]
impl Network for Internet {
    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        let mut looked_up = self.looked_up.lock().unwrap();
        let addresses = match host {
            "localhost" => vec!["127.0.0.1"],
            "inner.test" => vec!["10.0.0.5"],
            "home.test" => vec!["::ffff:127.0.0.1"],
            "mixed.test" => vec!["169.254.169.254", PUBLIC],
            "rebinds.test" if looked_up.iter().any(|name| name == host) => vec!["127.0.0.1"],
            "empty.test" => vec![],
            _ => vec![PUBLIC],
        };
        looked_up.push(host.into());
        Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.reached.lock().unwrap().push(address.to_string());
        TcpStream::connect(self.server)
    }
}

impl Internet {
    /// `/to/X` redirects to X, `/loop` to itself, and all else gets `head` and `body`.
    fn serving(head: &str, body: impl Into<Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (server, head, body) = (listener.local_addr().unwrap(), head.to_owned(), body.into());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = request.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("");
                // The tool hangs up on a page that is too long.
                let _ = match path.strip_prefix("/to/").or((path == "/loop").then_some(path)) {
                    Some(to) => write!(stream, "HTTP/1.1 302 Found\r\nlocation: {to}\r\n\r\n"),
                    None => write!(stream, "HTTP/1.1 {head}\r\n\r\n").and(stream.write_all(&body)),
                };
            }
        });
        Self { server, looked_up: Arc::default(), reached: Arc::default() }
    }

    fn of(kind: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::serving(&format!("200 OK\r\ncontent-type: {kind}"), body)
    }

    fn tool(&self) -> WebFetch {
        WebFetch::new().with_network(self.clone())
    }

    async fn fetch(&self, url: &str) -> String {
        results(self.tool(), AllowAll, [json!({"url": url})]).await.remove(0)
    }

    fn reached(&self) -> Vec<String> {
        std::mem::take(&mut self.reached.lock().unwrap())
    }
}

/// Each call that asks is approved.
async fn results(
    tool: WebFetch,
    policy: impl PermissionPolicy,
    inputs: impl IntoIterator<Item = Value>,
) -> Vec<String> {
    let model = ScriptedModel::new(inputs.into_iter().map(|input| Reply::call("WebFetch", input)));
    let agent = Loop::builder(model.then(Reply::text("Done.")), policy)
        .tool(tool)
        .approver(async |_: PermissionRequest| Approval::Approve);
    let outcome = agent.build().unwrap().run("Go").await.unwrap();
    outcome.messages().iter().filter_map(Message::result).map(|result| result.text()).collect()
}

#[tokio::test]
async fn a_page_comes_as_markdown_without_its_trimmings() {
    let page = r#"<html><head><style>p{}</style></head><body><nav>Menu</nav><main><h1>Tea</h1>
        <script>alert(1)</script><p>See <a href="/b">this</a>.<img src="data:image/png;base64,AAAA"></p>
        <ul><li>One</li></ul><pre>a &lt; b</pre></main><footer>Legal</footer>"#;
    let web = Internet::of("text/html", page);
    let input = json!({"url": "http://a.test/#top", "prompt": "What is it?"});
    let text = results(web.tool(), AllowAll, [input]).await.remove(0);
    assert_eq!(text, "# Tea\n\nSee [this](/b).\n\n- One\n\n```\na < b\n```");
    assert_eq!(web.reached(), [format!("{PUBLIC}:80")]);
}

#[tokio::test]
async fn other_bodies_are_given_or_refused_by_name() {
    let nested = |depth: usize| format!("{}deep", "<b><i>".repeat(depth / 2)).into_bytes();
    for (head, body, expected) in [
        ("200 OK\r\ncontent-type: application/json", b"{\"a\": \"<b>\"}".to_vec(), "\"<b>\""),
        ("200 OK\r\ncontent-type: text/plain; charset=\"GBK\"", b"\xc4\xe3".to_vec(), "你"),
        ("200 OK\r\ncontent-type: application/pdf", b"%PDF".to_vec(), "not text"),
        ("200 OK", b"PK\0\0".to_vec(), "not text"),
        ("200 OK\r\ncontent-encoding: br", b"x".to_vec(), "compressed"),
        ("200 OK\r\ncontent-length: 99", b"half".to_vec(), "Cannot read"),
        ("404 Not Found", b"No such crate".to_vec(), "404 Not Found.\nNo such crate"),
        ("200 OK\r\ncontent-type: text/html", b"<script>app()</script>".to_vec(), "JavaScript"),
        ("200 OK\r\ncontent-type: text/html", nested(190), "deep*"),
        ("200 OK\r\ncontent-type: text/html", nested(3_000), "more than 200 deep"),
    ] {
        assert_has(&Internet::serving(head, body).fetch("http://a.test").await, &[expected]);
    }
}

#[tokio::test]
async fn a_long_page_is_bounded_and_comes_in_parts_of_one_request() {
    let web = Internet::of("text/plain", "123456789\n".repeat(600_000));
    let from = |offset: usize| json!({"url": "http://a.test", "offset": offset});
    let parts = results(web.tool(), AllowAll, [0, 20_000, 5_242_000, 9_000_000].map(from)).await;
    assert_has(&parts[0], &["9\n\n[Go on from offset 20000 of"]);
    assert_has(&parts[1], &["offset 40000"]);
    assert_has(&parts[2], &["The rest was not read"]);
    assert_has(&parts[3], &["has only"]);
    assert_eq!(web.reached().len(), 1);
}

#[tokio::test]
async fn no_spelling_of_a_private_address_is_reached_even_by_a_redirect() {
    let web = Internet::of("text/plain", "secret");
    let hosts = "localhost inner.test home.test 127.0.0.1 127.1 2130706433 0x7f.0.0.1 0177.0.0.1 0 \
        127.0.0.1. ①②⑦.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 \
        192.0.0.192 168.63.129.16 224.0.0.1 255.255.255.255 [::] [::1] [::ffff:127.0.0.1] \
        [::ffff:a9fe:a9fe] [::127.0.0.1] [::ffff:0:10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] \
        [2002:7f00:1::] [2001::1] [fd00:ec2::254] [fe80::1] [fec0::1] [ff02::1]";
    for host in hosts.split_whitespace() {
        assert_has(&web.fetch(&format!("http://{host}/")).await, &["not on the public internet"]);
        assert!(web.reached().is_empty(), "{host}");
    }
    let redirected = web.fetch("http://a.test/to/http://inner.test/").await;
    assert_has(&redirected, &["`WebFetch(domain:10.0.0.5)`"]);
    assert_eq!(web.reached(), [format!("{PUBLIC}:80")]);
    for host in ["[2001:db8::1]", "[64:ff9b::203.0.113.7]", "[::ffff:203.0.113.7]"] {
        assert_eq!(web.fetch(&format!("http://{host}/")).await, "secret");
    }
}

#[tokio::test]
async fn only_the_addresses_that_were_checked_are_reached() {
    let web = Internet::of("text/plain", "page");
    assert_eq!(web.fetch("http://mixed.test:8080").await, "page");
    assert_eq!(web.reached(), [format!("{PUBLIC}:8080")]);
    assert_has(&web.fetch("http://rebinds.test/to//next").await, &["127.0.0.1 is not on"]);
    assert_eq!(web.reached(), [format!("{PUBLIC}:80")]);
    assert_eq!(*web.looked_up.lock().unwrap(), ["mixed.test", "rebinds.test", "rebinds.test"]);
    assert_has(&web.fetch("http://empty.test").await, &["no address"]);
}

#[tokio::test]
async fn an_address_that_is_named_is_reached_and_a_name_opens_none() {
    let web = Internet::of("text/plain", "page");
    let tool =
        web.tool().allow_private(|host| ["localhost", "10.0.0.5", "home.test"].contains(&host));
    let urls = ["http://localhost:3000", "http://inner.test", "http://home.test"];
    let outputs = results(tool, AllowAll, urls.map(|url| json!({"url": url}))).await;
    assert_has(&outputs[2], &["not on the public internet"]);
    assert_eq!(web.reached(), ["127.0.0.1:3000", "10.0.0.5:80"]);
}

#[tokio::test]
async fn each_redirect_is_judged() {
    let web = Internet::of("text/plain", "page");
    let policy = policy_fn(async |call| match call.input()["url"].as_str().unwrap() {
        "http://allowed.test/" => Decision::Allow,
        "http://a.test/admin" => Decision::deny("not that"),
        _ => Decision::ask("it is new"),
    });
    let targets =
        ["/next", "http://allowed.test", "http://new.test", "/admin", "//a.test:81", "file:///x"];
    let inputs = targets.map(|to| json!({"url": format!("http://a.test/to/{to}")}));
    let outputs = results(web.tool(), policy, inputs).await;
    assert_eq!(outputs[0], "[Redirected to http://a.test/next]\npage");
    assert_eq!(outputs[1], "[Redirected to http://allowed.test/]\npage");
    assert_has(&outputs[2], &["redirects to http://new.test/, which was not fetched", "it is new"]);
    assert_has(&outputs[3], &["not fetched", "not that"]);
    assert_has(&outputs[4], &["not fetched"]);
    assert_has(&outputs[5], &["must be like https://"]);
    assert_eq!(web.reached().len(), 8);
    assert_has(&web.fetch("http://a.test/loop").await, &["more than 10 times"]);
}

#[tokio::test]
async fn a_call_needs_approval_and_a_bad_url_gets_no_further() {
    let web = Internet::of("text/plain", "page");
    let urls = ["a.test/page", "file:///etc/hosts", "http://a.test@b.test", "mailto:a@b.test", ""];
    let outputs = results(web.tool(), Mode::DontAsk, urls.map(|url| json!({"url": url}))).await;
    assert_has(&outputs[0], &["it reads https://a.test/page", "needs approval"]);
    outputs[1..].iter().for_each(|text| assert_has(text, &["the URL must"]));
    assert!(web.reached().is_empty());
}
