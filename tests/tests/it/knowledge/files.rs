//! Which files load, and bad ones.

use harness_context::__private::{PluginConfig, plugin_servers};
use harness_context::knowledge::Load;
use harness_core::Mode;

use super::*;

#[tokio::test]
async fn instructions_are_layered_with_their_imports_and_one_text_loads_once() {
    let folder = Folder::with([
        ("../user/.claude/CLAUDE.md", "USER @~/style.md"),
        ("../user/style.md", "STYLE"),
        ("../.git/HEAD", ""),
        ("../AGENTS.md", "ABOVE"),
        ("AGENTS.md", "SHARED  words\r\n"),
        ("CODEBUDDY.md", "\u{feff}SHARED words"),
        (
            "CLAUDE.md",
            "MAIN, see @docs/a.md. Not `@docs/no.md`, me@docs/no.md or @types/node\n```\n@docs/no.md\n```\n@AGENTS.md",
        ),
        ("CLAUDE.local.md", "LOCAL 详见@docs/my\\ notes.md。"),
        ("docs/a.md", "IMPORTED @b.md"),
        ("docs/b.md", "NESTED @../CLAUDE.md @a.md"),
        ("docs/my notes.md", "SPACED"),
        ("docs/no.md", "INERT"),
        ("sub/CLAUDE.md", "DEEP"),
    ]);
    let words = [
        "USER", "STYLE", "ABOVE", "SHARED", "MAIN", "IMPORTED", "NESTED", "LOCAL", "SPACED",
        "INERT", "DEEP",
    ];
    let ran = run(folder.agent().user_settings(folder.path("../user")), "Go", []).await;
    assert_eq!(found(&ran.first(), &words), words[..9]);
    assert_eq!(ran.warnings, [""; 0]);

    assert_eq!(found(&run(folder.agent(), "Go", []).await.first(), &words), words[2..9]);
    let bare = folder.agent().user_settings(folder.path("../user")).bare(true);
    assert_eq!(found(&run(bare, "Go", []).await.first(), &words), [""; 0]);
}

#[tokio::test]
async fn imports_stop_at_their_depth_and_a_missing_one_is_named() {
    let folder = Folder::with([("CLAUDE.md", "@1.md @gone.md @pytest.fixture")]);
    (1..9).for_each(|n| folder.put(&format!("{n}.md"), format!("LEVEL{n} @{}.md", n + 1)));
    let ran = run(folder.agent(), "Go", []).await;
    assert_eq!(found(&ran.first(), &["LEVEL4", "LEVEL5"]), ["LEVEL4"]);
    ran.warned(&["4.md", "too deep"]);
    ran.warned(&["CLAUDE.md", "@gone.md", "does not exist"]);
    assert_eq!(ran.warnings.len(), 2);
}

#[tokio::test]
async fn a_bad_file_is_a_warning_that_names_it_and_the_rest_load() {
    let folder = Folder::with([
        (".claude/rules/good.md", "GOOD"),
        (".claude/rules/glob.md", "---\npaths: src/[a\n---\nx"),
    ]);
    folder.put(".claude/rules/binary.md", b"\x7fELF\0\0");
    folder.put(".claude/rules/latin.md", b"CAF\xc9");
    folder.put("CLAUDE.md", format!("START\n{}END", "many words\n".repeat(500_000)));
    folder.put(".claude/agents/nameless.md", "No front matter.");
    folder.put(".harness/plugins/p/.claude-plugin/plugin.json", "{ not json");
    folder.link(".claude/rules/round", ".claude/rules");
    folder.link(".claude/rules/self.md", ".claude/rules/self.md");
    folder.link("AGENTS.md", "nowhere");
    fs::create_dir_all(folder.path(".claude/skills/odd/SKILL.md")).unwrap();
    let made =
        std::process::Command::new("mkfifo").arg(folder.path(".claude/rules/pipe.md")).status();
    assert!(made.unwrap().success());

    let ran = run(folder.agent(), "Go", []).await;
    assert_eq!(
        found(&ran.first(), &["START", "END", "GOOD", "CAF", "ELF"]),
        ["START", "GOOD", "CAF"]
    );
    assert!(ran.first().len() < 140_000);
    for name in [
        "glob.md",
        "binary.md",
        "latin.md",
        "CLAUDE.md",
        "nameless.md",
        "plugin.json",
        "round",
        "self.md",
        "AGENTS.md",
        "SKILL.md",
        "pipe.md",
    ] {
        ran.warned(&[name]);
    }
}

#[tokio::test]
async fn many_large_files_are_bounded_together() {
    let folder = Folder::with([]);
    (0..9).for_each(|n| {
        folder.put(&format!(".claude/rules/{n}.md"), format!("rule {n} ").repeat(10_000))
    });
    let ran = run(folder.agent(), "Go", []).await;
    assert!(ran.first().len() < 256 << 10);
    ran.warned(&["8.md", "256 KiB"]);
}

#[test]
fn front_matter_loads_as_people_write_it() {
    let cases: [(&str, &[&str]); 12] = [
        ("globs: *.ts", &["*.ts"]),
        ("globs:*.ts,*.js", &["*.ts", "*.js"]),
        ("globs： *.ts，*.js", &["*.ts", "*.js"]),
        ("globs: [*.ts, \"**/*.{a,b}\"] # both", &["*.ts", "**/*.{a,b}"]),
        ("globs: [\"*.ts\", \"*.js\"]", &["*.ts", "*.js"]),
        ("globs: \"*.ts\", \"*.js\"", &["*.ts", "*.js"]),
        ("globs: \"*.ts, *.js\"", &["*.ts", "*.js"]),
        ("globs:\n\t- *.ts # typed\n# - *.no\n\t- 'src/**'", &["*.ts", "src/**"]),
        ("globs:\n- 文档/**\n- \"a b/*\"", &["文档/**", "a b/*"]),
        ("globs: {src,lib}/**", &["{src,lib}/**"]),
        ("globs: [\n  \"*.ts\",\n  \"*.js\",\n]", &["*.ts", "*.js"]),
        ("paths: app/[id]/*.tsx", &["app/[id]/*.tsx"]),
    ];
    for (line, globs) in cases {
        for bytes in as_saved(&format!(
            "---\ndescription: 规范: use it\n{line}\nalwaysApply: False\n---\n正文\n"
        )) {
            let folder = Folder::with([]);
            folder.put(".cursor/rules/r.mdc", bytes);
            let knowledge = folder.load();
            let rule = &knowledge.rules()[0];
            assert_eq!(rule.globs(), globs, "{line}");
            assert_eq!(
                (rule.description(), rule.load(), rule.text()),
                (Some("规范: use it"), Load::OnMatch, "正文")
            );
        }
    }
    for text in ["---\nJust prose\n---\nand more", "---\nkey: never closed"] {
        assert_eq!(Folder::with([(".claude/rules/r.md", text)]).load().rules()[0].text(), text);
    }
}

#[test]
fn each_product_has_its_own_defaults_for_a_rule() {
    let cases = [
        (".claude", "description: d", Some(Load::Always)),
        (".claude", "paths: a", Some(Load::OnMatch)),
        (".harness", "alwaysApply: false\ndescription: d", Some(Load::OnRequest)),
        (".codebuddy", "paths: a", Some(Load::OnMatch)),
        (".codebuddy", "paths: a\nalwaysApply: true", Some(Load::Always)),
        (".codebuddy", "paths: a\nalwaysApply: false", Some(Load::OnMatch)),
        (".codebuddy", "alwaysApply: false", Some(Load::Manual)),
        (".codebuddy", "enabled: false", None),
        (".cursor", "globs: a\nalwaysApply: true", Some(Load::Always)),
        (".cursor", "globs:\ndescription: d", Some(Load::OnRequest)),
        (".cursor", "globs:\ndescription:", Some(Load::Manual)),
    ];
    for (product, front, load) in cases {
        let folder = Folder::with([]);
        folder.put(&format!("{product}/rules/r/RULE.mdc"), format!("---\n{front}\n---\ntext"));
        let knowledge = folder.load();
        let rule = knowledge.rules().first().map(|rule| (rule.name(), rule.load()));
        assert_eq!(rule, load.map(|load| ("r", load)), "{product} {front}");
    }
}

#[test]
fn of_one_name_the_stronger_stays_and_plugins_have_names_of_their_own() {
    let agent = |text| {
        format!(
            "---\nname: scout\ndescription: {text}\ntools: Read, Grep\npermissionMode: plan\nmaxTurns: 3\nskills: [a]\n---\nLook."
        )
    };
    let folder = Folder::with([
        ("../user/.claude/skills/a/SKILL.md", "user's skill"),
        (".claude/skills/a/SKILL.md", "project's skill"),
        (".claude/skills/b/SKILL.md", "---\nname: ignored\nargument-hint: [file]\n---\nskill"),
        (".claude/skills/hidden/SKILL.md", "---\nuser-invocable: false\n---\nx"),
        (".harness/commands/b.md", "command"),
        (".harness/commands/git/sync.md", "# Sync\n\nPulls, then\npushes.\n\nMore."),
        ("../user/.claude/agents/x.md", &agent("user's")),
        (".claude/agents/team/y.md", &agent("project's")),
        (
            "../kit/.codebuddy-plugin/plugin.json",
            r#"{"name": "tools", "commands": "./more", "mcpServers": {"s": {}},}"#,
        ),
        ("../kit/commands/replaced.md", "x"),
        ("../kit/more/lint.md", "plugin's"),
        ("../kit/agents/z.md", &agent("plugin's")),
        ("../kit/.mcp.json", "{}"),
    ]);
    let loader = Knowledge::loader().project(folder.path("")).user(folder.path("../user"));
    let knowledge = loader.plugin(folder.path("../kit")).load();
    let commands: Vec<_> =
        knowledge.commands().map(|c| (c.name(), c.description(), c.argument_hint())).collect();
    let expected = [
        ("a", "user's skill", None),
        ("b", "skill", Some("[file]")),
        ("git:sync", "Sync: Pulls, then pushes.", None),
        ("tools:lint", "plugin's", None),
    ];
    assert_eq!(commands, expected);
    assert_eq!(knowledge.skill("lint").unwrap().name(), "tools:lint");

    let agents: Vec<_> =
        knowledge.agents().iter().map(|agent| (&*agent.name, &*agent.description)).collect();
    assert_eq!(agents, [("scout", "project's"), ("tools:scout", "plugin's")]);
    let scout = &knowledge.agents()[0];
    assert_eq!(
        (scout.permission_mode, scout.max_turns, &*scout.prompt),
        (Some(Mode::Plan), Some(3), "Look.")
    );
    assert_eq!(
        [scout.tools.clone().unwrap(), scout.skills.clone()].concat(),
        ["Read", "Grep", "a"]
    );
    let mcp = [
        PluginConfig::File(folder.path("../kit/.mcp.json")),
        PluginConfig::Inline(json!({"s": {}})),
    ];
    assert_eq!(plugin_servers(&knowledge.plugins()[0]), mcp);
}

#[test]
fn warnings_are_few_and_short_whatever_they_quote() {
    let globs: Vec<_> = (0..300).map(|n| format!("[z-a]{n}")).collect();
    let rule = format!("---\nenabled: {}\npaths: {}\n---\nText", "x".repeat(5000), globs.join(","));
    let knowledge = Folder::with([(".claude/rules/r.md", &*rule)]).load();
    assert_eq!(knowledge.warnings().len(), 101);
    assert!(knowledge.warnings().iter().all(|warning| warning.chars().count() <= 1001));
}
