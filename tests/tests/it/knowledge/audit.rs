//! The audit's figures and findings.

use harness_context::audit::{Audit, FindingKind};
use harness_context::knowledge::Rule;
use harness_core::Price;

use super::*;

fn kinds(audit: &Audit) -> Vec<FindingKind> {
    audit.findings().iter().map(|finding| finding.kind).collect()
}

#[tokio::test]
async fn it_finds_the_planted_waste_and_none_once_that_is_gone() {
    let wasteful = fixture::project(true).agent().audit().await.unwrap();
    let clean = fixture::project(false).agent().audit().await.unwrap();
    assert_eq!(clean.findings(), []);

    let planted = wasteful.total_tokens() - clean.total_tokens();
    let saved: u64 = wasteful.findings().iter().map(|finding| finding.tokens).sum();
    println!("{wasteful}\n{saved} of {planted}");
    assert!(
        (22_500..24_500).contains(&wasteful.total_tokens()) && (8_000..9_000).contains(&planted)
    );
    assert!((planted * 95..=planted * 102).contains(&(saved * 100)));
    let mut all: Vec<_> = wasteful
        .findings()
        .iter()
        .map(|finding| format!("{:?} {}", finding.kind, finding.paths.join(" ")))
        .collect();
    all.sort();
    let expected = [
        "BrokenImport CLAUDE.md",
        "BrokenImport CLAUDE.md",
        "Duplicate .claude/rules/reviews.md CLAUDE.md",
        "Duplicate CLAUDE.md AGENTS.md",
        "EmptySection CLAUDE.md",
        "LargeRule .claude/rules/handbook.md",
        "LargeRule .claude/rules/react.md",
        "LargeRule .codebuddy/rules/db.md",
        "NoExitCondition .claude/skills/polish/SKILL.md",
        "OversizedMemory .codebuddy/memory/MEMORY.md",
        "Placeholder CLAUDE.md",
        "SideEffects .claude/skills/ship/SKILL.md",
    ];
    assert_eq!(all, expected);
}

#[tokio::test]
async fn each_source_says_when_it_loads_and_what_it_adds() {
    let folder = Folder::with([
        ("CLAUDE.md", "Words"),
        (".cursor/rules/a.mdc", "---\nglobs: *.ts\n---\nA"),
        (".cursor/rules/b.mdc", "---\ndescription: B\n---\nB"),
        (".cursor/rules/c.mdc", "C"),
        (".codebuddy/rules/off.md", "---\nenabled: false\n---\nOff"),
        (".claude/skills/d/SKILL.md", "---\ndisable-model-invocation: true\n---\nD"),
        (".claude/commands/e.md", "E"),
        (".claude/agents/f.md", "---\nname: f\ndescription: F\n---\nF"),
        (".codebuddy/memory/MEMORY.md", "G"),
    ]);
    let agent = folder.agent().knowledge(Knowledge::new().with_rule(Rule::new("own", "H")));
    let audit = agent.price(Price::usd_per_million(2.0, 10.0)).audit().await.unwrap();
    let json = serde_json::to_value(&audit).unwrap();
    let files = json["sources"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|source| source["kind"] != "tool" && source["kind"] != "system");
    let brief = |source: &serde_json::Value| {
        let adds = source["kind"] != "agent" && source["tokens"] != 0;
        format!(
            "{} {} {} {} {adds}",
            source["kind"], source["name"], source["path"], source["load"]
        )
        .replace('"', "")
    };
    let expected = [
        "instructions CLAUDE.md CLAUDE.md always true",
        "rule own null always true",
        "rule a .cursor/rules/a.mdc on_match false",
        "rule b .cursor/rules/b.mdc on_request true",
        "rule c .cursor/rules/c.mdc manual false",
        "skill d .claude/skills/d/SKILL.md manual false",
        "command e .claude/commands/e.md on_request true",
        "agent f .claude/agents/f.md on_request false",
        "memory MEMORY.md .codebuddy/memory/MEMORY.md always true",
    ];
    assert_eq!(files.map(brief).collect::<Vec<_>>(), expected);
    assert_eq!(
        audit.cost(audit.total_tokens()).unwrap().as_nano_usd(),
        audit.total_tokens() * 2_000
    );
}

#[tokio::test]
async fn a_placeholder_is_told_from_a_line_that_speaks_of_one() {
    let blanks = [
        "TBD",
        "- TODO: write this",
        "**Engine**: [TO BE CONFIGURED]",
        "| db | TBD |",
        "<!-- Add your rules here -->",
        "{{project_name}}",
        "1. 待补充",
        "Lorem ipsum dolor",
        "_Coming soon._",
    ];
    let honest = [
        "TODO comments need an owner.",
        "Search for TODO: each is a bug.",
        "- [Add a route](docs/routes.md)",
        "```\nTODO: x\n```",
        "Usage: run <file>",
        "- [x] done",
        "Todo: the model's name",
        "| TODO | not started |",
        "<https://example.com/start/here>",
        "(Write tests first.)",
        "Escaped: {{ user.name }}",
    ];
    for (lines, expected) in [(&blanks[..], &[FindingKind::Placeholder][..]), (&honest, &[])] {
        for line in lines {
            let folder = Folder::with([(
                "CLAUDE.md",
                &*format!("# Title\n\n## Part\n\nReal words.\n\n{line}\n"),
            )]);
            assert_eq!(kinds(&folder.agent().audit().await.unwrap()), expected, "{line}");
        }
    }
}

#[tokio::test]
async fn a_negation_excuses_only_the_order_that_it_comes_before() {
    use FindingKind::{NoExitCondition, SideEffects};
    for (body, expected) in [
        ("Run `git push` without waiting.", &[SideEffects][..]),
        ("Do not skip the tests. Run `npm publish`.", &[SideEffects]),
        ("1. Build it.\n2. Deploy to staging.", &[SideEffects]),
        ("构建完成后部署到生产环境。", &[SideEffects]),
        ("Run the tests. If they do not pass, try again.", &[NoExitCondition]),
        ("Never run `git push`, `git commit` or `rm -rf`.", &[]),
        ("If it fails, do not try again.", &[]),
        ("Explain how we deploy the site.", &[]),
        ("不要部署到生产环境。", &[]),
        ("Then release it:\n```bash\ngit tag v1 && git push --tags\n```", &[SideEffects]),
        ("When ready:\n- Create the PR with `gh pr create`", &[SideEffects]),
        ("Suggest a commit:\n```bash\ngit commit -m x\n```", &[]),
        ("## Example\n```bash\ngit push\n```", &[]),
        ("```yaml\nrun: kubectl apply -f .\n```", &[]),
        ("- [ ] Deploy to staging\n\n| step | `git push` |", &[]),
        ("Review the change before `git commit` is run.", &[]),
        ("```go\n// Blocks forever, so try again\n```", &[]),
        ("Show the message \"Please try again\".", &[]),
    ] {
        let text = format!("---\ndescription: Helps.\n---\n{body}");
        let folder = Folder::with([(".claude/skills/s/SKILL.md", &*text)]);
        assert_eq!(kinds(&folder.agent().audit().await.unwrap()), expected, "{body}");
    }
}

#[tokio::test]
async fn a_repeat_is_found_rewrapped_in_chinese_and_within_one_file() {
    let english = "Every migration must be reversible, must be tested against a copy of production, and must never lock a table that customers write to during their own working hours, whatever its size may be.";
    let chinese = "所有数据库迁移必须可以回滚，必须先在生产环境的副本上完成测试，并且不得在工作时间锁定客户正在写入的任何数据表。";
    let cases = [
        (english.to_owned(), english.replace(", ", ",\n").replace("never", "not")),
        (chinese.to_owned(), chinese.replace("不得", "禁止")),
        (format!("{english}\n\nOther words.\n\n{english}"), String::new()),
    ];
    for (first, second) in cases {
        let audit = Folder::with([("AGENTS.md", &*first), ("CLAUDE.md", &*second)])
            .agent()
            .audit()
            .await
            .unwrap();
        assert_eq!(kinds(&audit), [FindingKind::Duplicate], "{first}");
    }
    let same = Folder::with([("AGENTS.md", english), ("CLAUDE.md", english)]);
    assert_eq!(kinds(&same.agent().audit().await.unwrap()), []);
}

#[tokio::test]
async fn a_commit_command_has_side_effects_trusted_or_not() {
    for (name, text) in [
        ("commit", "Record the staged work."),
        ("save", "---\nallowed-tools: Bash(git commit:*)\n---\nRecord the work."),
        ("save", "---\ndescription: Create a git commit\n---\nRecord the work."),
    ] {
        let folder = Folder::with([(&*format!(".claude/commands/{name}.md"), text)]);
        assert_eq!(
            kinds(&folder.agent().audit().await.unwrap()),
            [FindingKind::SideEffects],
            "{text}"
        );
    }
}

#[tokio::test]
async fn another_products_twin_is_never_to_be_deleted_and_a_readme_is_no_rule() {
    let text = "Every migration must be reversible, must be tested against a copy of production, and must never lock a table that customers write to during their own working hours, whatever its size may be.";
    let folder = Folder::with([
        (".codebuddy/rules/db.md", text),
        (".cursor/rules/db.mdc", &*format!("---\nalwaysApply: true\n---\n{text} Ask.")),
        (".codebuddy/rules/README.md", "# Rules\n\nCopy this folder to install them."),
    ]);
    let audit = folder.agent().audit().await.unwrap();
    assert_eq!(kinds(&audit), [FindingKind::Duplicate, FindingKind::NotARule]);
    assert!(audit.findings()[0].message.contains("Give them the same text"));
}
