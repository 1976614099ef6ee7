//! Reminders, and what follows a write.

use std::path::PathBuf;

use harness_core::{Effects, EventKind, Hook, ToolError};
use harness_hooks::{Guard, Guards};

use super::{NOTHING, assert_one, only};
use crate::support::Project;

#[tokio::test]
async fn the_first_write_before_any_search_gets_one_reminder() {
    let (project, guards) = (Project::new(), only(Guard::SearchFirst));
    assert_eq!(project.shell(&guards, "cat a.txt | grep text > /dev/null").await, NOTHING);
    assert_one(&project.shell(&guards, "echo x > b.txt").await, &["Search"]);
    assert_eq!(project.edit(&guards, "c.txt", "").await, NOTHING);

    let none = Effects::none;
    for search in
        [none().reads("src"), none().runs("grep -rn text src", ""), none().runs("git grep x", "")]
    {
        let project = Project::new();
        project.judge(&guards, search).await;
        assert_eq!(project.edit(&guards, "b.txt", "").await, NOTHING);
    }
}

#[tokio::test]
async fn compaction_is_suggested_to_the_user_once_until_it_happens() {
    for (guards, limit) in
        [(only(Guard::SuggestCompaction), 35), (Guards::new().suggest_compaction_after(2), 2)]
    {
        let project = Project::new();
        for _ in 0..2 {
            let mut warned_at = Vec::new();
            for made in 0..80 {
                let event = project.judge(&guards, Effects::none()).await;
                assert_eq!(project.finish(&guards, event).await, NOTHING);
                let events = project.run.take_events();
                let warnings =
                    events.iter().filter(|e| matches!(e.kind, EventKind::Warning { .. }));
                warned_at.extend(warnings.map(|_| made));
            }
            assert_eq!(warned_at, [limit]);
            guards.before_compact(&mut project.run.before_compact(0)).await.unwrap();
        }
    }
}

#[tokio::test]
async fn edited_files_are_collected_from_tools_and_commands() {
    let (project, guards) = (Project::new(), only(Guard::EditedFiles));
    project.edit(&guards, "src/new.rs", "").await;
    project.shell(&guards, "cd src && sed -i.bak s/text/new/ l*.rs && echo x >> new.rs").await;
    project
        .shell(&guards, "cat a.txt > /dev/null; echo x > ../outside/b; false && echo x > never")
        .await;
    project.shell(&guards, "mv a.txt src").await;
    let failed = project.judge(&guards, Effects::none().writes(".env")).await;
    let mut failed = project.run.after_tool(failed, Err(ToolError::new("no match")));
    guards.after_tool(&mut failed).await.unwrap();

    let edited = Guards::edited_files(project.run.context().session());
    assert_eq!(edited, ["src/new.rs", "src/lib.rs", "a.txt", "src/a.txt"].map(PathBuf::from));
}

#[tokio::test]
async fn a_long_source_file_is_flagged_once() {
    let (project, guards) = (Project::new(), only(Guard::LongFiles));
    assert_eq!(project.edit(&guards, "a.rs", &"x\r\n".repeat(400)).await, NOTHING);
    assert_one(&project.shell(&guards, "printf x >> a.rs").await, &["400", "a.rs (401)"]);
    assert_eq!(project.edit(&guards, "a.rs", &"x\n".repeat(500)).await, NOTHING);
    assert_eq!(project.edit(&guards, "data.json", &"x\n".repeat(500)).await, NOTHING);

    let tuned = guards.max_lines(2).include(Guard::LongFiles, "*.md").unwrap();
    let tuned = tuned.exclude(Guard::LongFiles, "generated").unwrap();
    assert_one(&project.edit(&tuned, "a.md", "1\n2\n3\n").await, &["a.md (3)"]);
    assert_eq!(project.edit(&tuned, "generated/b.rs", "1\n2\n3\n").await, NOTHING);
}

#[tokio::test]
async fn a_file_that_was_long_already_is_flagged_only_when_it_grows() {
    let (project, guards) = (Project::new(), only(Guard::LongFiles));
    std::fs::write(project.root.join("a.rs"), "x\n".repeat(500)).unwrap();
    assert_eq!(project.edit(&guards, "a.rs", &"x\n".repeat(499)).await, NOTHING);
    assert_eq!(project.edit(&guards, "a.rs", &"y\n".repeat(500)).await, NOTHING);
    assert_one(&project.edit(&guards, "a.rs", &"x\n".repeat(501)).await, &["a.rs (501)"]);
}

#[tokio::test]
async fn those_who_refer_to_a_changed_shared_file_are_listed_once() {
    let (project, guards) = (Project::new(), only(Guard::SharedFiles));
    for (path, content) in [
        ("web/shared/money.ts", ""),
        ("web/cart.ts", "import {\n  add,\n} from './shared/money';"),
        ("web/old.js", "const m = require('./shared/money.js')"),
        ("web/prose.ts", "// money talks\nexport const money = 1;\nimport x from 'money-bags';"),
        ("node_modules/x/a.js", "import m from 'money'"),
        ("app/utils/__init__.py", ""),
        ("app/main.py", "from app.utils import slug\nimport money"),
        ("src/common/mod.rs", ""),
        ("src/a.rs", "pub(crate) use crate::common;"),
        ("src/b.rs", "fn f() { common::g() }"),
    ] {
        project.write(path, content);
    }
    let told = project.edit(&guards, "web/shared/money.ts", "1").await;
    assert_one(&told, &["web/shared/money.ts is shared", ": web/cart.ts, web/old.js."]);
    assert_eq!(project.edit(&guards, "web/shared/money.ts", "2").await, NOTHING);
    assert_one(&project.shell(&guards, "rm app/utils/__init__.py").await, &[": app/main.py."]);
    assert_one(&project.edit(&guards, "src/common/mod.rs", "1").await, &[": src/a.rs, src/b.rs."]);

    project.write("web/page.ts", "import './cart'");
    assert_eq!(project.edit(&guards, "web/cart.ts", "").await, NOTHING);
    project.write("app/models.py", "");
    (0..12).for_each(|n| project.write(&format!("app/view{n}.py"), "from . import models"));
    let tuned = guards.include(Guard::SharedFiles, "models.py").unwrap();
    assert_one(&project.edit(&tuned, "app/models.py", "1").await, &["app/view0.py", "and 2 more"]);
}
