//! Layers, forbidden imports and forbidden patterns.

use harness_code::__private::{Forbidden, LayerRules, Layers, PatternRule, Patterns};
use harness_code::Source;
use serde_json::{Value, json};

use crate::imports::graph;

fn layers(order: &[&[&str]], forbidden: &[&str]) -> Layers {
    let strings = |all: &[&str]| all.iter().map(|it| it.to_string()).collect::<Vec<_>>();
    let ban =
        Forbidden { from: strings(&["store"]), import: strings(forbidden), message: "No.".into() };
    let forbid = Vec::from_iter((!forbidden.is_empty()).then_some(ban));
    let order = order.iter().map(|row| strings(row)).collect();
    Layers::new(&[LayerRules { order, forbid, exclude: strings(&["*_test.py"]) }]).unwrap()
}

/// The places of the violations, detours included.
fn broken(layers: &Layers, files: &[(&str, &str)]) -> String {
    let found = layers.violations_and_detours(&graph(files), &Default::default());
    found.iter().map(|it| format!("{}:{}", it.path, it.line)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_layer_imports_only_those_below_it() {
    let layers = layers(&[&["web/**", "cli"], &["./store/"], &["gone"]], &[]);
    let files = [
        ("web/a.py", "import store.b\nimport cli.c"),
        ("store/b.py", "import store.d\nimport web.a"),
        ("store/b_test.py", "import web.a"),
        ("store/d.py", ""),
        ("cli/c.py", ""),
        ("main.py", "import web.a"),
    ];
    assert_eq!(broken(&layers, &files), "store/b.py:2 web/a.py:2");
    assert_eq!(layers.unmatched(&files.map(|it| it.0)), ["the layer gone matches no source file"]);
}

#[test]
fn the_ways_around_a_layer_are_violations() {
    let layers = layers(&[&["web"], &["store"]], &[]);
    for (path, text, expected) in [
        ("store/a.py", "importlib.import_module('web.v')", "store/a.py:1"),
        ("store/a.py", "import_module('.v', package='web')", "store/a.py:1"),
        ("store/a.py", "from importlib import import_module as m\nm('web.v')", "store/a.py:2"),
        ("store/a.py", "__import__('we' + 'b.v')", "store/a.py:1"),
        ("store/a.py", "__import__(f'web.{x}')", "store/a.py:1"),
        ("store/a.py", "sys.modules['web.v']", "store/a.py:1"),
        ("store/a.py", "exec('import web.v')", "store/a.py:1"),
        ("store/a.py", "import bridge", "bridge.py:1"),
        ("store/a.py", "import_module(f'store.{x}'); import_module(f'numpy.{x}')", ""),
        ("web/a.py", "import_module(x)", ""),
        ("store/a.js", "require(name)", "store/a.js:1"),
        ("store/a.js", "import(`./${x}/../../web/w`)", "store/a.js:1"),
        ("store/a.js", "import(`./locales/${x}.json`)", ""),
        ("store/mod.rs", "use crate::Page;", "store/mod.rs:1"),
        ("store/mod.rs", "use crate::Error;", ""),
        ("store/mod.rs", "#[path = \"../web/mod.rs\"]\nmod w;", "store/mod.rs:2"),
    ] {
        let files = [
            ("web/v.py", ""),
            ("bridge.py", "from web.v import *"),
            ("lib.rs", "mod web; mod store; pub use web::*; struct Error;"),
            ("web/mod.rs", "pub struct Page;"),
            (path, text),
        ];
        assert_eq!(broken(&layers, &files), expected, "{text}");
    }
}

#[test]
fn a_forbidden_import_is_a_module_or_a_file() {
    let layers = layers(&[], &["requests", "os.system", "fs", "std::process", "legacy/**"]);
    for (path, text, is_broken) in [
        ("store/a.py", "from requests.auth import x", true),
        ("store/a.py", "from os import system", true),
        ("store/a.py", "import legacy.old", true),
        ("store/a.py", "import requests_cache, os", false),
        ("other/a.py", "import requests", false),
        ("store/a.ts", "import 'node:fs/promises'", true),
        ("store/a.ts", "import 'fs-extra'; import './fs'", false),
        ("store/a.rs", "use std::{fmt, process::Command};", true),
    ] {
        let found = broken(&layers, &[("legacy/old.py", ""), (path, text)]);
        assert_eq!(!found.is_empty(), is_broken, "{text}");
    }
}

fn patterns(rule: Value) -> Result<Patterns, String> {
    let matcher = json!({"rule": rule});
    Patterns::new(&[PatternRule { matcher, message: "No.".into(), ..PatternRule::default() }])
}

#[test]
fn patterns_match_code_in_each_language() {
    for (pattern, path, text) in [
        ("print($$$)", "a.py", "'print(1)'\nprint(1,\n 2)"),
        ("console.log($A)", "a.tsx", "// console.log(1)\nconsole.log(<b/>)"),
        ("$A.unwrap()", "a.rs", "fn f() {\nx().unwrap(); }"),
        ("fmt.Println($A)", "a.go", "package a\nfunc f() { fmt.Println(1) }"),
        ("System.out.println($$$)", "A.java", "class A {\nvoid f() { System.out.println(1); } }"),
        ("gets($A)", "a.c", "void f() {\nx = gets(b); }"),
        ("gets($A)", "a.cpp", "void f() {\ngets(b); }"),
    ] {
        let source = Source::parse(path, text).unwrap();
        let found = patterns(json!({"pattern": pattern})).unwrap().violations(path, &source);
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.line)), [2], "{pattern}");
    }
}

#[test]
fn rules_compose_and_malformed_ones_are_refused() {
    let in_loop =
        json!({"pattern": "query($$$)", "inside": {"kind": "for_statement", "stopBy": "end"}});
    let source = Source::parse("a.py", "query()\nfor x in y:\n    query(x)").unwrap();
    assert_eq!(patterns(in_loop).unwrap().violations("a.py", &source)[0].line, 3);
    for rule in
        [json!({"pattern": ""}), json!({"kind": "nonsense"}), json!({"patern": "x"}), json!({})]
    {
        assert!(patterns(rule.clone()).is_err(), "{rule}");
    }
}
