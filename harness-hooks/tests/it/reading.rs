//! Which commands the rules know to only read. None of them is run.

use std::sync::{Arc, Mutex};

use harness_core::__private::{Internal, only_reads};
use harness_core::hook::{BeforeModel, HookResult};
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Effects, Hook, Loop, Mode, PermissionPolicy, Task, async_trait};
use harness_hooks::Rules;

#[test]
fn only_what_cannot_change_a_file_counts_in_every_mode() {
    let reads = [
        "ls",
        "ls -la src/*.rs 2>/dev/null",
        "cd src && grep -rn todo . | head -5",
        "cat $FILE 2>&1 | wc -l",
        "timeout 5 sed -n 1,5p a.txt",
        "git status --short; git diff",
        "echo $(pwd) < a.txt",
        "sleep 1",
    ];
    let may_write = [
        "ls > list",
        "ls >> $OUT",
        "{ ls; } > list",
        "ls; touch a",
        "echo $(touch a)",
        "cat a | tee b",
        "sort -o a a",
        "sort $OPTIONS a",
        "uniq a b",
        "uniq *.txt",
        "sed -i 1p a",
        "find . -name a -delete",
        "git diff --output=a",
        "git stash",
        "./ls",
        "PATH=. ls",
        "timeout 5 make",
        "ls() { touch a; }; ls",
        "python3 -c pass",
    ];
    for mode in [Mode::Default, Mode::Plan, Mode::DontAsk, Mode::BypassPermissions] {
        let rules = Rules::new(mode).allow("Bash").unwrap();
        assert_eq!(reads.iter().find(|line| !rules.__only_reads(line, Internal)), None);
        assert_eq!(may_write.iter().find(|line| rules.__only_reads(line, Internal)), None);
    }
}

#[tokio::test]
async fn a_run_and_its_subagents_know_what_any_of_their_policies_knows() {
    struct Asks(Mutex<Vec<[bool; 3]>>);

    #[async_trait]
    impl Hook for Asks {
        async fn before_model(&self, run: &mut BeforeModel) -> HookResult {
            let runs = |line| Effects::none().runs(line, ".");
            let calls = [runs("ls").reads("a"), runs("touch a"), runs("ls").writes("a")];
            self.0.lock().unwrap().push(calls.map(|effects| only_reads(run, &effects)));
            Ok(())
        }
    }

    for has_rules in [true, false] {
        let child = ScriptedModel::new([Reply::text("Found.")]);
        let child = Loop::builder(child, AllowAll).build().unwrap().as_tool("child", "Looks.");
        let turns = [Reply::call("child", r#"{"prompt": "Look"}"#), Reply::text("Done.")];
        let asks = Arc::new(Asks(Mutex::default()));
        let agent = Loop::builder(ScriptedModel::new(turns), AllowAll).tool(child);
        let mut task = Task::new("Go");
        if has_rules {
            task = task.policy(Arc::new(Rules::new(Mode::Default)));
        }
        agent.hook(asks.clone()).build().unwrap().run(task).await.unwrap();
        assert_eq!(*asks.0.lock().unwrap(), [[has_rules, false, false]; 3]);
    }
}
