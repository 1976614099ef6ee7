//! Lexical search, and the shape of syntax trees.

use harness_code::__private::{Bm25, Terms, blocks, same_tree};
use harness_code::Source;

fn found(index: &Bm25<&'static str>, query: &str) -> Vec<&'static str> {
    index.search(&Terms::of(query), 10).into_iter().map(|(text, _)| *text).collect()
}

#[test]
fn a_rare_word_outweighs_a_common_one_in_any_spelling() {
    let mut index = Bm25::default();
    for text in ["let value = 1", "let value = 2", "parseHTTPHeader(größe)", "other"] {
        index.insert(&Terms::of(text), text);
    }
    for query in ["value http", "value parse_http_header", "value größe"] {
        let best_first = ["parseHTTPHeader(größe)", "let value = 1", "let value = 2"];
        assert_eq!(found(&index, query), best_first);
    }
    assert!(found(&index, "").is_empty());
}

#[test]
fn a_removed_document_leaves_no_trace_in_the_scores() {
    let (mut edited, mut fresh) = (Bm25::default(), Bm25::default());
    let gone = edited.insert(&Terms::of("cart cart total tax"), "gone");
    edited.insert(&Terms::of("cart total"), "kept");
    assert_eq!((edited.remove(gone), edited.remove(gone)), (Some("gone"), None));
    edited.insert(&Terms::of("cart"), "new");
    fresh.insert(&Terms::of("cart total"), "kept");
    fresh.insert(&Terms::of("cart"), "new");
    let query = Terms::of("cart total tax");
    assert_eq!(edited.search(&query, 5), fresh.search(&query, 5));
}

#[test]
fn blocks_are_whole_lines_of_statements() {
    for (path, text) in [
        ("a.py", "def f():\n    a()\n    b()\n\ndef g(): c()\n"),
        ("a.rs", "fn f() {\n    a();\n    b()\n}\nfn g() { c() }\n"),
        ("a.go", "func f() {\n\ta()\n\tb()\n\n}\nfunc g() { c() }\n"),
        ("a.ts", "function f() {\n  a()\n  b()\n}\nfunction g() { c() }\n"),
    ] {
        assert_eq!(blocks(&Source::parse(path, text).unwrap()), [2..=3], "{path}");
    }
}

#[test]
fn trees_are_the_same_but_for_layout_and_comments() {
    let parse = |text| Source::parse("a.py", text).unwrap();
    let first = parse("if a:\n    f(1, 'x\\n')\n    g()\n");
    assert!(same_tree(&first, &parse("if a:  # why\n  f( 1,\n 'x\\n' )\n  g()")));
    assert!(!same_tree(&first, &parse("if a:\n    f(1, 'x\\n')\ng()\n")));
    assert!(!same_tree(&first, &parse("if a:\n    f(2, 'x\\n')\n    g()\n")));
    assert!(!same_tree(&first, &parse("if a:\n    f(1, 'y\\n')\n    g()\n")));
}
