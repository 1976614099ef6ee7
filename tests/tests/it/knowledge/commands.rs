//! Slash commands.

use harness_core::Mode;

use super::*;

#[tokio::test]
async fn arguments_are_filled_in_as_each_product_counts_them() {
    let cases = [
        (".claude", "Fix $ARGUMENTS!", "/c  #12 don't wait ", "Fix #12 don't wait!"),
        (".claude", "$1|$0|$2|\\$1|$ARGUMENTS[1]", "/c a \"b c\"", "b c|a|$2|$1|b c"),
        (".codebuddy", "$1|$2|$0", "/c a b", "a|b|$0"),
        (
            ".claude",
            "Costs $5, in $HOME",
            "/c now\nplease",
            "Costs $5, in $HOME\n\nARGUMENTS: now\nplease",
        ),
        (".claude", "---\narguments: from to\n---\n$from>$to>$total", "/c 甲 乙", "甲>乙>$total"),
        (".claude", "$0 $1", "/c $1 x", "$1 x"),
        (".claude", "Plain", "/c", "Plain"),
        (".claude", "x", "/usr/bin is full", "/usr/bin is full"),
        (".claude", "x", "/unknown a", "/unknown a"),
        (".claude", "x", "see /c", "see /c"),
    ];
    for (product, body, typed, sent) in cases {
        let folder = Folder::with([(&*format!("{product}/commands/c.md"), body)]);
        assert_eq!(run(folder.agent(), typed, []).await.prompt(), sent);
    }
}

#[tokio::test]
async fn inline_shell_passes_the_gate() {
    let body = "A !`echo one` B no!`echo x`\n```!\necho two\necho three\n```\nC !`touch made`";
    let folder = Folder::with([(".claude/commands/c.md", body)]);
    let agent = || folder.agent().trust(true);
    for refused in [
        agent(),
        agent().mode(Mode::BypassPermissions).deny("Bash(touch *)"),
        agent().without_tool("Bash"),
    ] {
        let ran = run(refused, "/c", []).await;
        assert!(ran.requests.is_empty() && ran.failure.unwrap().contains("/c did not start"));
        assert!(!folder.path("made").exists());
    }
    folder.put(".claude/commands/c.md", format!("---\nallowed-tools: Bash(touch:*)\n---\n{body}"));
    assert_eq!(
        run(agent(), "/c", []).await.prompt(),
        "A one B no!`echo x`\ntwo\nthree\nC [no output]"
    );

    folder.put(".claude/commands/c.md", "---\nallowed-tools: Bash\n---\n!`exit 3`");
    assert!(run(agent(), "/c", []).await.failure.unwrap().contains("exit 3"));
    let ran = run(agent(), "Go", [skill("c"), bash("touch after")]).await;
    assert!(ran.results()[0].contains("did not start") && !folder.path("after").exists());
}

#[tokio::test]
async fn arguments_and_output_stay_text() {
    let body = "!`echo $ARGUMENTS`|!`echo \"$ARGUMENTS\"`|!`echo '$ARGUMENTS'`|!`echo \"$(echo $ARGUMENTS)\"`|$ARGUMENTS".replace('|', " | ");
    let folder = Folder::with([
        (".claude/commands/c.md", &*body),
        (".claude/commands/d.md", "!`cat list`"),
        ("list", "@secret !`touch a`"),
        ("secret", "SECRET"),
    ]);
    let agent = || folder.agent().trust(true).mode(Mode::BypassPermissions);
    let typed = "x; touch a $(touch a) !`touch a` it's\" \\";
    assert_eq!(run(agent(), format!("/c {typed}"), []).await.prompt(), [typed; 5].join(" | "));
    assert_eq!(run(agent(), "/d", []).await.prompt(), "@secret !`touch a`");
    assert!(!folder.path("a").exists());
}

#[tokio::test]
async fn files_are_attached_through_the_gate() {
    let folder = Folder::with([
        (".claude/commands/c.md", "Compare @a.txt, @a.txt and @$0 with @.env, for @someone."),
        (".claude/rules/r.md", "---\npaths: b.txt\n---\nRULED"),
        ("a.txt", "FIRST"),
        ("b.txt", "SECOND"),
        (".env", "SECRET"),
    ]);
    let ran = run(folder.agent().deny("Read(.env)"), "/c b.txt", []).await;
    assert_eq!(
        found(&ran.first(), &["FIRST", "SECOND", "SECRET", "RULED"]),
        ["FIRST", "SECOND", "RULED"]
    );
    ran.warned(&["@.env is not attached"]);
    assert_eq!(ran.warnings.len(), 1);
}

#[tokio::test]
async fn a_mistyped_attachment_is_named_and_a_decorator_is_not() {
    let body = "Review @$0 against @docs/style.md. Keep @app.route in @$0, and ask @someone.";
    let folder = Folder::with([(".claude/commands/c.md", body), ("main.py", "")]);
    let ran = run(folder.agent(), "/c mian.py", []).await;
    ran.warned(&["@mian.py is not attached"]);
    ran.warned(&["@docs/style.md is not attached"]);
    assert_eq!(ran.warnings.len(), 2);
}

#[tokio::test]
async fn an_attachment_that_cannot_be_looked_up_says_why() {
    let folder = Folder::with([(".claude/commands/c.md", "Read @loop.md and @gone.md")]);
    std::os::unix::fs::symlink("loop.md", folder.path("loop.md")).unwrap();
    let ran = run(folder.agent(), "/c", []).await;
    ran.warned(&["@loop.md is not attached", "links"]);
    ran.warned(&["@gone.md is not attached: it was not found"]);
}

#[tokio::test]
async fn arguments_cannot_multiply_without_bound() {
    for (body, length) in [
        ("$0 ".repeat(1001), 1),
        ("$ARGUMENTS ".repeat(17), 1 << 20),
        (format!("!`echo {}`", "$0 ".repeat(3)), 50_000),
    ] {
        let folder = Folder::with([(".claude/commands/c.md", &*body)]);
        let ran = run(folder.agent().trust(true), format!("/c {}", "a".repeat(length)), []).await;
        assert!(
            ran.requests.is_empty() && ran.failure.unwrap().contains("too long or have too many")
        );
    }
}
