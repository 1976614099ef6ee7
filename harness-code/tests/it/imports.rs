//! Each language's imports, and a graph that follows edits.

use harness_code::__private::{ImportGraph, Imports, ProjectFile};
use harness_code::Source;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn set(graph: &mut ImportGraph, path: &str, text: &str) {
    let file = match Source::parse(path, text) {
        Ok(source) => ProjectFile::Code(Imports::of(&source)),
        Err(_) if ImportGraph::is_manifest(path) => ProjectFile::Manifest(text.into()),
        Err(_) => ProjectFile::Other,
    };
    graph.set(path, file);
}

pub(crate) fn graph(files: &[(&str, &str)]) -> ImportGraph {
    let mut graph = ImportGraph::new("project");
    files.iter().for_each(|(path, text)| set(&mut graph, path, text));
    graph.resolve();
    graph
}

/// Gives `importer` each text in turn, and compares what it then imports.
#[track_caller]
fn check(files: &[(&str, &str)], importer: &str, cases: &[(&str, &str)]) {
    let mut graph = graph(files);
    for (text, expected) in cases {
        for text in [text.to_string(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))] {
            set(&mut graph, importer, &text);
            graph.resolve();
            let found = graph.direct().into_iter().filter(|it| it.0 == importer).map(|it| it.1);
            assert_eq!(found.collect::<Vec<_>>().join(" "), *expected, "{text}");
        }
    }
}

#[test]
fn python_imports_lead_to_modules_and_packages() {
    let files = [
        "src/shop/__init__.py",
        "src/shop/json.py",
        "src/shop/cart/__init__.py",
        "src/shop/cart/total.py",
        "src/shop/loose/note.py",
        "libs/pay/pyproject.toml",
        "libs/pay/acme/pay/card.py",
        "tests/fixtures/requests/__init__.py",
    ]
    .map(|path| (path, ""));
    check(
        &files,
        "src/shop/cart/item.py",
        &[
            ("import shop.cart.total as t", "src/shop/cart/total.py"),
            ("from . import total, VALUE", "src/shop/cart/__init__.py src/shop/cart/total.py"),
            ("from .. import *", "src/shop/__init__.py"),
            ("from ..loose import (\n  note,  # why\n)", "src/shop/loose/note.py"),
            ("def f():\n    from .total import add", "src/shop/cart/total.py"),
            ("from acme.pay import card", "libs/pay/acme/pay/card.py"),
            ("import json, total, requests\n'import shop'  # import shop", ""),
            ("from .gone import x\nfrom ..... import y", ""),
        ],
    );
    check(&files, "tests/test_cart.py", &[("from shop import json", "src/shop/json.py")]);
    assert_eq!(graph(&[("a/b.py", "from .gone import x\nimport numpy")]).unresolved(), 1);
}

#[test]
fn python_needs_no_init_files_and_a_project_may_be_a_package() {
    let files = [("app/web/views.py", ""), ("app/store/json.py", ""), ("app/store/util.py", "")];
    check(
        &files,
        "app/store/db.py",
        &[
            ("from app.web import views", "app/web/views.py"),
            ("import util, json", "app/store/util.py"),
        ],
    );
    let files = [("__init__.py", ""), ("a/__init__.py", ""), ("b.py", "")];
    check(&files, "a/c.py", &[("from project import b, x", "__init__.py b.py")]);
}

#[test]
fn javascript_imports_lead_to_files_indexes_and_sources() {
    let files = ["a.ts", "b/index.tsx", "c.js", "d.json", "e.css", "f.d.ts"].map(|it| (it, ""));
    check(
        &files,
        "main.ts",
        &[
            ("import x from './a.js'; import './e.css?raw'", "a.ts e.css"),
            ("export * from './b'; export type { T } from './f'", "b/index.tsx f.d.ts"),
            ("import c = require('./c'); const d = require(`./d`)", "c.js d.json"),
            ("async () => await import(/* lazy */ './a')", "a.ts"),
            ("type T = import('./a').T", "a.ts"),
            ("/// <reference path=\"f.d.ts\" />", "f.d.ts"),
            ("define(['./c'], () => {})", "c.js"),
            ("const load = createRequire(import.meta.url); load('./c')", "c.js"),
            ("import 'a'; import '../a'; // import './a'", ""),
        ],
    );
}

#[test]
fn javascript_names_go_by_tsconfig_and_workspaces() {
    let exports = r#"{"name": "@x/ui", "exports": {".": {"import": "./dist/main.js"}, "./i/*": "./icons/*.ts"}}"#;
    let files = [
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("pnpm-workspace.yaml", "packages:\n  - 'tools/**'\n"),
        (
            "config/tsconfig.base.json",
            r#"{"compilerOptions": {"baseUrl": "../app", "paths": {"@/*": ["gone/*", "src/*"],},} /* c */}"#,
        ),
        ("app/tsconfig.json", r#"{"references": [{"path": "./tsconfig.app.json"}]}"#),
        (
            "app/tsconfig.app.json",
            r#"{"extends": ["../config/tsconfig.base", "./tsconfig.app.json"]}"#,
        ),
        ("app/package.json", r##"{"imports": {"#db": "./src/db.ts"}}"##),
        ("app/src/db.ts", ""),
        ("packages/ui/package.json", exports),
        ("packages/ui/src/main.ts", ""),
        ("packages/ui/icons/up.ts", ""),
        ("tools/deep/lint/package.json", r#"{"name": "lint", "main": "run"}"#),
        ("tools/deep/lint/run.js", ""),
        ("fixtures/react/package.json", r#"{"name": "react"}"#),
        ("fixtures/react/index.js", ""),
    ];
    check(
        &files,
        "app/src/main.ts",
        &[
            ("import '@/db'", "app/src/db.ts"),
            ("import 'src/db'", "app/src/db.ts"),
            ("import '#db'", "app/src/db.ts"),
            (
                "import '@x/ui'; import '@x/ui/i/up'",
                "packages/ui/icons/up.ts packages/ui/src/main.ts",
            ),
            ("import 'lint'; import 'react'", "tools/deep/lint/run.js"),
        ],
    );
}

#[test]
fn rust_paths_follow_the_module_tree_and_the_workspace() {
    let files = [
        ("Cargo.toml", "[workspace.dependencies]\nbase = { path = 'core', package = 'x-core' }"),
        ("core/Cargo.toml", "[package]\nname = 'x-core'"),
        ("core/src/lib.rs", "pub mod money;"),
        ("core/src/money.rs", ""),
        ("app/Cargo.toml", "[package]\nname = 'app'\n[dependencies]\nbase.workspace = true"),
        ("app/src/lib.rs", "mod web; mod store; #[path = \"odd/x.rs\"] mod y; pub use web::Page;"),
        ("app/src/odd/x.rs", ""),
        ("app/src/web/mod.rs", "pub mod form; pub struct Page;"),
        ("app/src/web/form.rs", ""),
        ("app/src/store/rows.rs", ""),
    ];
    check(
        &files,
        "app/src/store.rs",
        &[
            ("mod rows;", "app/src/store/rows.rs"),
            (
                "use crate::{web::{self, form::F}, y::*};",
                "app/src/odd/x.rs app/src/web/form.rs app/src/web/mod.rs",
            ),
            ("use crate::Page;", "app/src/lib.rs"),
            ("mod inner { fn f() { super::super::web::form::g() } }", "app/src/web/form.rs"),
            ("fn f() { println!(\"{}\", crate::web::form::g()) }", "app/src/web/form.rs"),
            ("use base::money::Cents; use serde::Serialize;", "core/src/money.rs"),
            ("use super::*; fn f() -> web::Page {}", "app/src/lib.rs app/src/web/mod.rs"),
            ("mod tests { use super::*; }", ""),
        ],
    );
    check(&files, "app/tests/it.rs", &[("use app::web::form;", "app/src/web/form.rs")]);
}

#[test]
fn go_java_and_c_find_their_files() {
    let files = [
        ("go.mod", "// c\nmodule example.org/shop // c\n"),
        ("cart/a.go", ""),
        ("cart/b.go", ""),
        ("cart/a_test.go", ""),
        ("src/main/java/a/Cart.java", "package org.a;"),
        ("src/main/java/a/Item.java", "package org.a;"),
        ("include/shop/cart.h", ""),
        ("src/time.h", ""),
    ];
    let go =
        "package main\nimport (\n\"fmt\"\nc \"example.org/shop/cart\"\n\"example.org/shopping\"\n)";
    check(&files, "main.go", &[(go, "cart/a.go cart/b.go")]);
    check(
        &files,
        "B.java",
        &[
            (
                "import static org.a.Cart.Inner.*; import java.util.List;",
                "src/main/java/a/Cart.java",
            ),
            ("import org.a.*; class B { Item item; }", "src/main/java/a/Item.java"),
            ("class B { int n = org.a.Cart.size(); }", "src/main/java/a/Cart.java"),
        ],
    );
    check(
        &files,
        "src/main.c",
        &[
            ("#ifdef X\n#include <shop/cart.h>\n#endif\n#include <time.h>", "include/shop/cart.h"),
            ("#include \"time.h\"", "src/time.h"),
        ],
    );
}

#[test]
fn a_tangle_is_one_cycle_and_types_make_none() {
    let cycles = graph(&[
        ("a.py", "\nimport b"),
        ("b.py", "import c\nimport a"),
        ("c.py", "import a, d"),
        ("d.py", "if TYPE_CHECKING:\n    import a"),
        ("e.ts", "import './f'"),
        ("f.ts", "import type { E } from './e'; import { type G } from './e'"),
        ("lib.rs", "mod m; use m::M; struct L;"),
        ("m.rs", "use crate::L;"),
    ])
    .cycles();
    assert_eq!(cycles.len(), 1, "{cycles:?}");
    assert_eq!(cycles[0].steps, [("a.py".into(), 2), ("b.py".into(), 2)]);
    assert_eq!(cycles[0].files, ["a.py", "b.py", "c.py"]);
}

const PATHS: [&str; 12] = [
    "p/__init__.py",
    "p/a.py",
    "src/q/b.py",
    "c.ts",
    "c/index.js",
    "tsconfig.json",
    "lib.rs",
    "a.rs",
    "a/b.rs",
    "A.java",
    "d/B.java",
    "e/x.h",
];
const TEXTS: [&str; 8] = [
    "",
    "from p import a\nimport q.b",
    "import './c'; import '../c'; import 'index'",
    r#"{"compilerOptions": {"baseUrl": "c"}}"#,
    "mod a; mod b; pub use a::*;",
    "use crate::b::T; use super::*; use crate::a::b;",
    "package k; import k.A; import k.B;",
    "#include \"x.h\"",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_graph_that_followed_changes_equals_a_new_one(
        changes in prop::collection::vec((0..PATHS.len(), 0..=TEXTS.len()), 1..60),
    ) {
        let (mut followed, mut files) = (graph(&[]), std::collections::BTreeMap::new());
        for (path, text) in changes.into_iter().map(|it| (PATHS[it.0], TEXTS.get(it.1))) {
            match text {
                Some(text) => set(&mut followed, path, files.entry(path).insert_entry(*text).get()),
                None => _ = (followed.remove(path), files.remove(path)),
            }
            followed.resolve();
        }
        let new = graph(&Vec::from_iter(files));
        prop_assert_eq!(followed.direct(), new.direct());
        prop_assert_eq!(followed.cycles(), new.cycles());
    }
}
