//! The syntax errors that a change adds.

use harness_code::{Source, added_syntax_errors};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn errors(path: &str, old: &str, new: &str) -> Vec<String> {
    added_syntax_errors(path, old, new).iter().map(ToString::to_string).collect()
}

/// A file, its good text, a part and what breaks it, and how the first error starts.
const BREAKS: &[(&str, &str, &str, &str, &str)] = &[
    (
        "a.rs",
        "mod a {\n    fn b() {\n        c();\n    }\n    fn d() {}\n}\n",
        "    }\n",
        "",
        "line 2: `{` is never closed",
    ),
    (
        "a.rs",
        "fn a() {\n    let b = 1;\n    c(b);\n}\n",
        "1;",
        "1",
        "line 2: invalid syntax near `1`",
    ),
    ("a.rs", "fn a() {\n    b();\n}\n", "b();", "b());", "line 2: `)` closes nothing"),
    ("a.py", "def a():\n    return 1\n", "a():", "a()", "line 1: "),
    (
        "a.py",
        "def a():\n    b = 1\n    return b\n",
        "    return",
        "      return",
        "line 3: the indentation",
    ),
    (
        "a.py",
        "def a():\n    b = 1\n    return b\n",
        "    return",
        "  return",
        "line 3: the indentation",
    ),
    (
        "a.py",
        "def a():\n    b = 1\n    return b\n",
        "    return",
        "\treturn",
        "line 3: the indentation",
    ),
    ("a.py", "if a:\n    b()\nc()\n", "    b()\n", "", "line 1: expected an indented block"),
    ("a.py", "a = 1\nb = 'x'\nc = 2\n", "'x'", "'x", "line 2: "),
    ("a.js", "const a = {\n  b: 1,\n  c: 2,\n};\n", "1,", "1", "line "),
    ("a.ts", "let a: number = 1;\nlet b = 2;\n", "= 2", "= = 2", "line 2: "),
    ("a.tsx", "const a = <p>\n  <b>x</b>\n</p>;\n", "</b>", "</b", "line "),
    (
        "a.go",
        "package a\n\nfunc b() {\n\tif c {\n\t\td()\n\t}\n}\n",
        "\t}\n",
        "",
        "line 4: `{` is never closed",
    ),
    ("A.java", "class A {\n  int a = 1;\n}\n", "1;", "1", "line 2: expected `;`"),
    (
        "a.c",
        "int a() {\n  if (b) {\n    c();\n  }\n}\n",
        "  }\n",
        "",
        "line 2: `{` is never closed",
    ),
    ("a.cpp", "int a() {\n  int b = 1;\n  return b;\n}\n", "1;", "1", "line 2: "),
    ("package.json", "{\n  \"a\": 1,\n  \"b\": 2\n}\n", "2", "2,", "line 4: "),
    ("package.json", "{\n  \"a\": 1\n}\n", "1", "1 // one", "line 2: "),
    ("tsconfig.json", "{\n  // Why.\n  \"a\": 1,\n  \"b\": 2,\n}\n", "1,", "1", "line 3: "),
    ("a.json5", "{a: 'b',\n c: 1}", "1}", "1", "line "),
    ("a.jsonl", "{\"a\": 1}\n\n{\"a\": 2}\n", "2}", "2", "line 3: "),
    ("Cargo.toml", "[a]\nb = \"c\"\n", "\"c\"", "\"c", "line 2: "),
    ("Cargo.toml", "[a]\nb = 1\nc = 2\n", "c =", "b =", "line 3: duplicate key"),
    ("a.yml", "a:\n  b: ${{ c }}\n  d: 2\n", "  d", "   d", "line 3: "),
    ("a.yaml", "a: 1\n---\nb: [1]\n", "1]", "1", "line 3: "),
];

#[test]
fn a_break_is_reported_with_its_line_however_the_file_was_saved() {
    for &(path, good, part, broken, wanted) in BREAKS {
        assert_eq!(errors(path, "", good), [""; 0], "{path}");
        let bad = good.replacen(part, broken, 1);
        let found = errors(path, good, &bad);
        assert!(found.first().is_some_and(|first| first.starts_with(wanted)), "{bad:?}: {found:?}");
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(errors(path, &windows(good), &windows(&bad)), found);
    }
}

#[test]
fn an_error_that_was_there_does_not_count_when_it_moves() {
    for &(path, good, part, broken, _) in BREAKS {
        let bad = good.replacen(part, broken, 1);
        assert_eq!(errors(path, &bad, &format!("\n\n\n{bad}")), [""; 0], "{bad:?}");
        assert_eq!(errors(path, &bad, good), [""; 0], "{bad:?}");
    }
    let (broken, fine) = ("fn a() {\n    let = 1;\n}\n", "fn b() {\n    c();\n}\n".repeat(3));
    assert_eq!(errors("a.rs", &format!("{broken}{fine}"), &format!("{fine}{broken}")), [""; 0]);
}

#[test]
fn a_new_error_is_told_apart_from_an_old_one() {
    let old = "fn a() {\n    let = 1;\n}\n\nfn b() {\n    let c = 2;\n    d();\n}\n";
    assert_eq!(errors("a.rs", old, &old.replace("2;", "2")), ["line 6: invalid syntax near `2`"]);
    let swapped = old.replace("2;", "2").replace("let =", "let e =");
    assert_eq!(errors("a.rs", old, &swapped), ["line 6: invalid syntax near `2`"]);
    assert_eq!(errors("a.rs", old, &old.replace("= 1", "= 7")), [""; 0]);
}

#[test]
fn mending_one_error_is_not_blamed_for_the_next() {
    let old = "[\n1\n2,\n3,\n4,\n5\n6\n]";
    assert_eq!(errors("a.json", old, &old.replace('1', "1,")), [""; 0]);
}

#[test]
fn good_text_that_a_parser_may_not_know_raises_no_alarm() {
    let alarms: Vec<_> = [
        ("a.rs", "unsafe extern \"C\" {\n    pub safe fn a();\n    pub type B;\n}\n"),
        ("a.rs", "fn a(raw: u8) -> R<-1, 1> {\n    b(&raw);\n    if let Some(c) = d && c > 1 {}\n    m!(~ $);\n}\n"),
        ("a.rs", "fn a() {\n    let B {\n        #[cfg(c)]\n        d,\n    } = e;\n    let f = async || c\"g\";\n}\n"),
        ("a.py", "type A[U = int] = list[U]\nclass B[V = str]: ...\ndef c[W = int](): ...\n"),
        ("a.py", "a = t'{b}'\nc = f\"{d[\"e\"]!r:>{w}}\"\ntry:\n    pass\nexcept A, B:\n    pass\n"),
        ("a.py", "if a: b; c\nd = 1; \\\n  e = 2\n\x0cf = 3\ndef g():\n# low\n    h = (1 +\n  2)\n    return h\n"),
        ("a.py", "match a:\n    case [b, *c] if b:\n        pass\n    case _:\n        pass\n"),
        ("a.js", "// @flow\nfunction a(b: number): string {}\n"),
        ("a.js", "import a from './a.json' with { type: 'json' };\nawait using b = c();\nclass D { static { } #e = /[)]/v }\n"),
        ("a.jsx", "const a = <a href=\"?a=1&b=2\">Q & A, R&D</a>;\n"),
        ("a.tsx", "const a = <a href=\"?a=1&b=2\">Q & A, R&D</a>;\n"),
        ("a.ts", "interface A<in out T> {}\nexport type * from 'b';\nconst c = <const T,>(d: T) => d satisfies T;\n"),
        ("a.go", "package a\n\nvar b = new(1 + 2)\n\ntype C[T any] = D[T]\n"),
        ("A.java", "import module java.base;\nclass A {\n  A() {\n    b();\n    super();\n  }\n}\n"),
        ("a.c", "#ifdef A\nvoid b() {\n#else\nvoid b(int c) {\n#endif\n  each(d, e) {\n  }\n}\nAPI int f(void) NORETURN;\n"),
        ("web/tsconfig.app.json", "{\"a\": 1, /* b */}"),
        (".vscode/settings.json", "{\"a\": 1,}"),
        ("a.json", "{\"a\": 1}\n{\"a\": 2}\n"),
        ("a.json", "// Why.\n{}"),
        ("a.yaml", "{{- if .Values.a }}\nb: {{ .c }}-d\n{{- end }}\n"),
        ("a.yaml", "a: !Ref b\nc: &d {e: 1}\nf:\n  <<: *d\n"),
        ("a.yaml", "a:\n  b: [\n    1,\n  ]\n  c: \"d\n  e\"\n"),
        ("a.toml", "a = {\n  b = 1,\n}\n"),
        ("a.txt", "{"),
    ]
    .into_iter()
    .map(|(path, text)| (text, errors(path, "", text)))
    .filter(|(_, errors)| !errors.is_empty())
    .collect();
    assert!(alarms.is_empty(), "{alarms:#?}");
}

#[test]
fn a_json_file_keeps_the_dialect_that_it_had() {
    assert_eq!(errors("a.json", "{\"a\": 1, }", "{\"a\": 1, // b\n}"), [""; 0]);
    assert_eq!(errors("a.json", "1\n2\n", "1\n2\n3\n"), [""; 0]);
    assert_eq!(errors("a.json", "1\n2\n", "1\n2\n[\n").len(), 1);
}

#[test]
fn deep_nesting_overflows_no_stack() {
    for path in ["a.json", "a.jsonc", "a.toml", "a.yaml", "a.py", "a.js"] {
        let start = if path.contains("json") { "" } else { "a = " };
        assert!(errors(path, "", &format!("{start}{}", "[".repeat(20_000))).len() <= 3);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_change_is_judged_within_the_text(
        (path, good, ..) in prop::sample::select(BREAKS),
        at in 0..80_usize,
        added in "[(){}\\[\\]\"'#:,\\\\ \n\r\té😀a]{0,6}",
    ) {
        let mut new = good.to_owned();
        new.insert_str(at.min(good.len()), &added);
        for error in added_syntax_errors(path, good, &new) {
            prop_assert!((1..=new.lines().count()).contains(&error.line()));
            prop_assert!(!error.message().is_empty() && !error.message().contains(char::is_control));
        }
        prop_assert!(added_syntax_errors(path, &new, &new).is_empty());
        if let Ok(source) = Source::parse(path, &new) {
            prop_assert!(source.outline().iter().all(|found| *found.lines().end() <= new.lines().count()));
        }
    }
}
