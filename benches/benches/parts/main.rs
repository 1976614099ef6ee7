//! Criterion benchmarks of the parts of a turn, each through the public API.

mod providers;
mod streams;

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput};
use futures::TryStreamExt;
use harness_benches::{blob, make_tree};
use harness_context::{FileStore, Tiktoken};
use harness_core::permission::Decision;
use harness_core::store::{Append, OpenMode, OpenRequest, ReadRequest, Record, SessionInfo};
use harness_core::testing::TestRun;
use harness_core::{
    AnyTool, ContextStore, Effects, Mode, PermissionPolicy, QuickEstimate, SessionId, TokenCounter,
};
use harness_hooks::{Guards, Rules};
use harness_tools::{Bash, Edit, Glob, Grep, LocalWorkspace, Read, Write};
use serde_json::json;
use tokio::runtime::Runtime;

fn counting(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("counting");
    for (kind, text) in
        [("code", blob(7)), ("chinese", "读取文件的下一部分，然后决定。".repeat(91))]
    {
        group.throughput(Throughput::Bytes(text.len() as u64));
        let counters: [(_, &dyn TokenCounter); 2] =
            [("quick", &QuickEstimate), ("o200k", &Tiktoken)];
        for (name, counter) in counters {
            group.bench_function(format!("{name}/{kind}"), |bench| {
                bench.iter(|| counter.count(black_box(&text)))
            });
        }
    }
}

fn rules(criterion: &mut Criterion, runtime: &Runtime, run: &TestRun) {
    let allowed = (0..100).map(|n| format!("tool{n}")).chain(["cargo".into(), "git".into()]);
    let rules = allowed.fold(Rules::new(Mode::Default), |rules, program| {
        rules.allow(&format!("Bash({program} *)")).unwrap()
    });
    let denied = Guards::recommended().deny_rules();
    let rules = denied.iter().fold(rules, |rules, rule| rules.deny(rule).unwrap());

    let mut group = criterion.benchmark_group("rules");
    for (name, line) in [
        ("one command", "cargo test --workspace"),
        ("a list", "git add -A && git commit -m 'Fix the parser'"),
        ("a path to resolve", "grep -n main package_0/module_0/file_1.rs | head -5"),
    ] {
        let effects = Effects::none().runs(line, "");
        let call =
            runtime.block_on(run.permission_request("Bash", json!({"command": line}), effects));
        group.bench_function(name, |bench| {
            bench.iter(|| assert_eq!(runtime.block_on(rules.decide(&call)), Decision::Allow))
        });
    }
    let file = run.context().workspace().unwrap().root().join("src/parser/tokens.rs");
    group.bench_function("may_read", |bench| {
        bench.iter(|| assert!(rules.may_read(&run.path_request(black_box(&file)))))
    });
}

fn file_store(criterion: &mut Criterion, runtime: &Runtime) {
    const RECORDS: u64 = 1000;
    let folder = tempfile::tempdir().unwrap();
    let store = FileStore::new(folder.path());
    let json = json!({"type": "message", "text": blob(7)}).to_string();
    let open = |id: &SessionId| {
        let request = OpenRequest::new(SessionInfo::new(id.clone()), OpenMode::Either);
        runtime.block_on(store.open(request)).unwrap()
    };
    let records = |range: std::ops::Range<u64>| range.map(|at| Record::new(at, false, &json));

    let mut group = criterion.benchmark_group("file store");
    for (name, durable) in [("append 4 KiB", false), ("append 4 KiB and sync", true)] {
        group.bench_function(name, |bench| {
            let id = SessionId::random();
            let lease = open(&id);
            bench.iter(|| {
                let next = lease.head().next;
                let append = Append::new(records(next..next + 1).collect(), durable);
                runtime.block_on(lease.append(append)).unwrap()
            });
            runtime.block_on(lease.release()).unwrap();
            runtime.block_on(store.delete(&id)).unwrap();
        });
    }

    let id = SessionId::random();
    runtime.block_on(open(&id).append(Append::new(records(0..RECORDS).collect(), false))).unwrap();
    group.throughput(Throughput::Bytes(RECORDS * json.len() as u64));
    group.bench_function("open 1,000 records", |bench| {
        bench.iter(|| runtime.block_on(open(&id).release()).unwrap())
    });
    group.bench_function("read 1,000 records", |bench| {
        bench.iter(|| {
            let records = runtime.block_on(store.read(ReadRequest::starting_at(&id, 0))).unwrap();
            let records: Vec<_> = runtime.block_on(records.try_collect()).unwrap();
            assert_eq!(records.len() as u64, RECORDS);
        })
    });
}

fn tools(criterion: &mut Criterion, runtime: &Runtime, run: &TestRun) {
    let file = "package_0/module_0/file_3.rs";
    let edit = |old, new| json!({"file_path": file, "old_string": old, "new_string": new});
    let mut group = criterion.benchmark_group("tools");
    for (name, tool, inputs) in [
        ("Read 4 KiB", AnyTool::new(Read::new()), vec![json!({"file_path": file})]),
        (
            "Edit a line, and back",
            AnyTool::new(Edit::new()),
            vec![edit("value_3_7 ", "renamed "), edit("renamed ", "value_3_7 ")],
        ),
        (
            "Write 4 KiB",
            AnyTool::new(Write::new()),
            vec![json!({"file_path": "new.rs", "content": blob(7)})],
        ),
        ("Glob 2,000 files", AnyTool::new(Glob::new()), vec![json!({"pattern": "**/*_7.rs"})]),
        ("Grep 2,000 files", AnyTool::new(Grep::new()), vec![json!({"pattern": "needle"})]),
        ("Bash true", AnyTool::new(Bash::new()), vec![json!({"command": "true"})]),
    ] {
        let tool = Arc::new(tool);
        group.bench_function(name, |bench| {
            // A file must have been read before it is edited.
            runtime.block_on(run.call(Read::new(), json!({"file_path": file}))).unwrap();
            bench.iter(|| {
                for input in &inputs {
                    runtime.block_on(run.call(tool.clone(), input.clone())).unwrap();
                }
            })
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let folder = tempfile::tempdir().unwrap();
    make_tree(folder.path(), 2000).unwrap();
    let run = TestRun::builder().workspace(LocalWorkspace::new(folder.path()).unwrap()).build();

    providers::parsing(&mut criterion, &runtime);
    providers::requests(&mut criterion, &runtime);
    counting(&mut criterion);
    rules(&mut criterion, &runtime, &run);
    file_store(&mut criterion, &runtime);
    tools(&mut criterion, &runtime, &run);
    criterion.final_summary();
}
