//! Every URL here leads to a server of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::support::{World, call, say};

/// `/away` redirects to the same server under another name.
fn site() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let reply = match request[0].contains("/away") {
                true => format!("302 Found\r\nlocation: http://localhost:{port}/\r\n\r\n"),
                false => "200 OK\r\ncontent-type: text/html\r\n\r\n<h1>Manual</h1>".into(),
            };
            write!(stream, "HTTP/1.1 {reply}").unwrap();
        }
    });
    port
}

#[test]
fn rules_judge_a_page_its_redirect_and_its_address() {
    const ADDRESS: &str = "--allowedTools=WebFetch(domain:127.0.0.1)";
    const NAME: &str = "--allowedTools=WebFetch(domain:localhost)";
    let url = format!("http://127.0.0.1:{}/away", site());
    for (flags, expected) in [
        (&[][..], "needs approval"),
        (&["--permission-mode=bypassPermissions"], "not on the public internet"),
        (&["--allowedTools=WebFetch(domain:127.*)"], "not on the public internet"),
        (&[ADDRESS], "which was not fetched"),
        (&[ADDRESS, NAME, "--disallowedTools=WebFetch(domain:local*)"], "the deny rule"),
        (&[ADDRESS, NAME], "# Manual"),
    ] {
        let world = World::new([call("WebFetch", json!({"url": url})), say("Done.")]);
        world.result(&[&["-p", "Go"], flags].concat());
        let told = world.last_sent().pop().unwrap();
        assert!(told.contains(expected), "{flags:?}: {told}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn it_is_not_offered_under_a_sandbox_without_network() {
    let online = r#"--settings={"sandbox": {"enabled": true, "allowNetwork": true}}"#;
    for (flag, is_offered) in [("--verbose", true), ("--sandbox", false), (online, true)] {
        let world = World::new([say("Hi.")]);
        world.result(&["-p", "Go", flag]);
        assert_eq!(world.requests()[0]["tools"].to_string().contains("WebFetch"), is_offered);
    }
}
