//! The names that a source uses, and which definitions are private.

use harness_code::Source;

/// Calls are marked with `()`.
fn references(path: &str, text: &str) -> String {
    let source = Source::parse(path, text).unwrap();
    let names = source.references().into_iter().map(|reference| {
        format!("{}{}", reference.name(), if reference.is_call() { "()" } else { "" })
    });
    names.collect::<Vec<_>>().join(" ")
}

fn private(path: &str, text: &str) -> String {
    let source = Source::parse(path, text).unwrap();
    let private = source.outline().iter().filter(|definition| definition.is_private());
    private.map(|definition| definition.name()).collect::<Vec<_>>().join(" ")
}

#[test]
fn references_tell_calls_from_other_uses_in_every_language() {
    for (path, text, expected) in [
        ("a.py", "def f():\n    # no()\n    a.b(c, 'no()')\n", "a b() c"),
        ("a.rs", "fn f() -> T { a::b::<U>(c.d()); m!(e(g)) }", "T a b() U c d() m() e() g"),
        ("a.ts", "function f(): T { return new A(b.c(d)) }", "T A() b c() d"),
        ("a.jsx", "import { A } from 'a'; const f = () => <A />", "A A()"),
        ("a.go", "package p\nfunc f() { a.B(T{}) }", "p a B() T()"),
        ("A.java", "class A { void f() { a.b(new C<D>()); } }", "a b() C() D"),
        ("a.c", "struct s { }; int f(void) { return a->b((struct s *) c); }", "a b() s c"),
        ("a.cpp", "void A::f() { n::g(x); }", "A n g() x"),
    ] {
        assert_eq!(references(path, text), expected, "{path}");
    }
}

#[test]
fn a_reference_has_its_line_however_the_file_was_saved() {
    let source = Source::parse("a.py", "\u{feff}a\r\n\r\nb()").unwrap();
    let lines: Vec<_> = source.references().iter().map(|it| (it.name(), it.line())).collect();
    assert_eq!(lines, [("a", 1), ("b", 3)]);
}

#[test]
fn each_language_has_its_own_rule_of_privacy() {
    for (path, text, expected) in [
        ("a.py", "def _a(): pass\nclass B:\n  def __init__(s): pass\n  def __c(s): pass", "_a __c"),
        (
            "a.rs",
            "fn a() {}\npub fn b() {}\nimpl T for U { fn c() {} }\nimpl U { fn d() {} }",
            "a d",
        ),
        ("a.go", "package p\nfunc a() {}\nfunc B() {}", "a"),
        ("A.java", "class A { private void a() {} void b() {} }", "a"),
        ("a.c", "static int a(void) {}\nint b(void) {}", "a"),
        ("a.cpp", "class A {\nvoid a() {}\npublic:\nstatic void b() {}\n};", "a"),
        (
            "a.ts",
            "function a() {}\nfunction b() {}\nexport { b }\nexport class C {\nprivate d() {}\ne() {}\n}",
            "a d",
        ),
        ("a.js", "function a() {}\nfunction b() {}\nmodule.exports = { b }", "a"),
        ("script.js", "function a() {}", ""),
    ] {
        assert_eq!(private(path, text), expected, "{path}");
    }
}
