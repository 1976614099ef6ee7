//! A generated project of about 23,500 tokens, and the same without its 8,500 tokens of waste.

use super::Folder;

const WORDS: [&str; 5] = [
    "Check,Record,Validate,Review,Name,Measure,Log,Document,Isolate,Version,Batch,Cache,Bound,Sign,Retire",
    "each,every,any,the oldest,a new,the shared,one,the next,a failed,the largest,an idle",
    "invoice,ledger entry,refund,webhook,queue,tenant,export,report,session,token,shipment,quota,coupon,address,payout,schema,alert",
    "before it reaches,after it leaves,while it waits in,when it enters,unless it came from,as soon as it joins,if it touches,once it passes",
    "the gateway,the warehouse,the billing worker,the nightly job,the audit trail,the public feed,the mobile client,cold storage,the staging cluster,the search index,the partner portal,the scheduler,the replica",
];

/// Seeded, so that both projects have the same true text.
struct Writer(u64);

impl Writer {
    fn phrase(&mut self, slot: usize) -> &'static str {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let choices: Vec<_> = WORDS[slot].split(',').collect();
        choices[(self.0 >> 33) as usize % choices.len()]
    }

    /// A title and `count` items of about 27 tokens.
    fn page(&mut self, title: &str, count: usize) -> String {
        let mut item = |_| {
            let [a, b, c, d, e, f, g, h, i, j] =
                [0, 1, 2, 3, 4, 0, 1, 2, 3, 4].map(|slot| self.phrase(slot));
            format!(
                "- {a} {b} {c} {d} {e}, and then always {} {g} {h} {i} {j}.\n",
                f.to_lowercase()
            )
        };
        format!("# {title}\n\n{}\n", (0..count).map(&mut item).collect::<String>())
    }
}

pub(super) fn project(has_waste: bool) -> Folder {
    let (folder, mut writer) = (Folder::with([]), Writer(7));
    let waste = |text: &str| if has_waste { text.to_owned() } else { String::new() };

    let (billing, release) = (writer.page("Billing", 40), writer.page("Releases", 22));
    let blanks: String = (1..=14)
        .map(|n| format!("## Area {n}\n\nTODO: describe area {n} and who owns it.\n\n- Owner: [Add the owner here]\n\n## Notes on area {n}\n\n"))
        .collect();
    let imports = waste("@docs/removed.md\n\nSee @./docs/old-setup.md\n\n");
    let honest = "Never leave a TODO without an owner.\n\n- [ ] Ask @finance first\n- See [the guide](docs/design.md)\n\n@docs/design.md\n\n";
    folder.put(
        "CLAUDE.md",
        format!(
            "{}{honest}{imports}{billing}{release}# Appendix\n\nKeep this short.\n\n{}",
            writer.page("Shop", 70),
            waste(&blanks)
        ),
    );
    folder.put("docs/design.md", writer.page("Design", 156));
    if has_waste {
        folder.put(
            "AGENTS.md",
            billing.replace("always", "please").replace("the gateway", "our gateway"),
        );
    }

    for name in
        ["naming", "errors", "logging", "reviews", "security", "privacy", "money", "time", "limits"]
    {
        let copied = if name == "reviews" { waste(&release) } else { String::new() };
        folder.put(&format!(".claude/rules/{name}.md"), writer.page(name, 22) + &copied);
    }
    let conditional =
        |front: &str| if has_waste { String::new() } else { format!("---\n{front}\n---\n") };
    folder.put(".claude/rules/react.md", conditional("paths: *.tsx") + &writer.page("React", 30));
    folder.put(
        ".claude/rules/handbook.md",
        conditional("alwaysApply: false") + &writer.page("Handbook", 103),
    );
    let scoped = if has_waste { "alwaysApply: true\n" } else { "" };
    folder.put(
        ".codebuddy/rules/db.md",
        format!("---\npaths: db/**\n{scoped}---\n{}", writer.page("Storage", 20)),
    );
    folder.put(
        ".codebuddy/memory/MEMORY.md",
        writer.page("Memory", 18) + &waste(&writer.page("Diary", 92)),
    );

    for n in 0..12 {
        let description = writer.page("", 2).replace(['#', '\n', '-'], "");
        folder.put(
            &format!(".claude/skills/s{n}/SKILL.md"),
            format!(
                "---\ndescription: {description}\n---\n{}Never run git push.",
                writer.page("Steps", 10)
            ),
        );
    }
    let manual = if has_waste { "" } else { "disable-model-invocation: true\n" };
    folder.put(".claude/skills/ship/SKILL.md", format!("---\ndescription: Takes a build to its users.\n{manual}---\nRun `git push origin main`."));
    let end = if has_waste { "" } else { " Stop when the tests pass, or after 3 tries." };
    folder.put(
        ".claude/skills/polish/SKILL.md",
        format!("---\ndescription: Improves code.\n---\nFind a flaw, mend it, and repeat.{end}"),
    );
    folder
}
