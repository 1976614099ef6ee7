//! Rules that name tools, servers, subagents, skills and domains.

use harness_core::testing::TestRun;
use harness_core::{Effects, Mode, PermissionPolicy};
use serde_json::json;

use crate::support::DecisionKind::{Allow, Ask, Deny};
use crate::support::{Project, kind_of, rules};

#[tokio::test]
async fn rules_match_tools_servers_agents_skills_and_domains() {
    let allow =
        ["find_order", "mcp__docs", "mcp__db__*", "WebFetch(domain:*.example.com)", "Skill(pdf)"];
    let rules =
        rules(Mode::Default, &allow, &["mcp__db__write"], &["mcp__*__drop", "Task(Explore)"]);
    let run = TestRun::default();
    for (tool, input, expected) in [
        ("find_order", json!({}), Allow),
        ("find_orders", json!({}), Ask),
        ("mcp__docs__search", json!({}), Allow),
        ("mcp__docs2__search", json!({}), Ask),
        ("mcp__db__read", json!({}), Allow),
        ("mcp__db__write", json!({}), Ask),
        ("mcp__db__drop", json!({}), Deny),
        ("WebFetch", json!({"url": "https://Docs.Example.com./a"}), Allow),
        ("WebFetch", json!({"url": "https://a.example.com@other.test/"}), Ask),
        ("Skill", json!({"skill": "pdf"}), Allow),
        ("Agent", json!({"subagent_type": "Explore"}), Deny),
        ("Agent", json!({"subagent_type": "Plan"}), Ask),
    ] {
        let call = run.permission_request(tool, input.clone(), Effects::unknown()).await;
        assert_eq!(kind_of(&rules.decide(&call).await), expected, "{tool} {input}");
    }
}

#[tokio::test]
async fn a_page_is_remembered_by_its_host_and_only_an_exact_rule_names_an_address() {
    let allow = ["WebFetch(domain:127.1)", "WebFetch(domain:[::1])", "WebFetch(domain:10.*)"];
    let denied = ["WebFetch(domain:[0::1])", "WebFetch(domain:203.0.113.7)"];
    let (rules, run) = (rules(Mode::Default, &allow, &[], &denied), TestRun::default());
    assert_eq!(
        ["127.0.0.1", "[::1]", "10.0.0.1"].map(|it| rules.names_host(it)),
        [true, false, false]
    );
    for (url, expected, remembered) in [
        ("https://Docs.RS./a", Ask, &["WebFetch(domain:docs.rs)"][..]),
        ("https://*.rs/", Ask, &[]),
        ("http://[::ffff:cb00:7107]/", Deny, &[]),
    ] {
        let call =
            run.permission_request("WebFetch", json!({"url": url}), Effects::unknown()).await;
        let verdict = rules.judge(&call).await;
        assert_eq!(kind_of(verdict.decision()), expected, "{url}");
        assert_eq!(verdict.rules_to_remember(), remembered);
    }
}

#[tokio::test]
async fn any_tool_gets_path_and_command_rules_from_its_effects() {
    let project = Project::new();
    let rules = rules(Mode::Default, &["deploy"], &[], &["Bash(mark *)", "Edit(/src/*.rs)"]);
    for (effects, expected) in [
        (Effects::none().runs("make", "").writes("a.txt"), Allow),
        (Effects::none().runs("make && mark", ""), Deny),
        (Effects::none().runs("echo a > lib.rs", "src"), Deny),
        (Effects::none().writes("src"), Deny),
    ] {
        assert_eq!(project.decide(&rules, "deploy", effects).await, expected);
    }
}

#[test]
fn a_bare_deny_hides_tools() {
    let rules = rules(Mode::Default, &[], &["Grep"], &["Bash(*)", "Edit", "mcp__db", "Read(.env)"]);
    let tools = ["Bash", "Edit", "Write", "mcp__db__read", "Read", "Grep", "mcp__docs__search"];
    assert_eq!(tools.map(|tool| rules.hides(tool)), [true, true, true, true, false, false, false]);
}
