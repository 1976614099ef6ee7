//! Private definitions that nothing uses.

use harness_review::sweep::Kind::Unused;

use super::Folder;

#[test]
fn a_private_definition_that_nothing_uses_is_found_in_every_language() {
    for (path, text, expected) in [
        (
            "a.py",
            "def _a(): pass\ndef _b(): pass\n_C = 1\nclass D:\n    def _e(self): _b()\n",
            "_a _C _e",
        ),
        ("a.rs", "fn a() {}\nfn b() {}\nstruct C;\nfn main() { b() }\n", "a C"),
        ("a.go", "package p\nfunc a() {}\nfunc b() {}\ntype c int\nfunc init() { b() }\n", "a c"),
        (
            "A.java",
            "class A {\nprivate void a() {}\nprivate void b() {}\nvoid c() { b(); }\n}\n",
            "a",
        ),
        ("x.c", "static int a(void) {}\nstatic int b(void) {}\nint c(void) { b(); }\n", "a"),
        ("x.cpp", "namespace {\nint a() {}\n}\nint c() {}\n", "a"),
        ("a.js", "const a = () => 1\nfunction b() {}\nexport function c() { b() }\n", "a"),
        ("a.ts", "type A = 1\nexport class B {\nprivate c() {}\n#d() {}\ne() {}\n}\n", "A c d"),
    ] {
        assert_eq!(Folder::with(&[(path, text)]).named(Unused).join(" "), expected, "{path}");
    }
}

#[test]
fn its_own_comment_and_its_own_calls_are_no_use() {
    let text = "x = 1\n\n# _walk walks.\ndef _walk(n):\n    _walk(n - 1)\n";
    let folder = Folder::with(&[("a.py", text), ("notes.md", "See _walk.")]);
    assert_eq!(folder.found(Unused), ["a.py:3-5"]);
}

#[test]
fn a_mention_counts_only_in_a_file_that_can_reach_it() {
    let folder = Folder::with(&[
        ("a.py", "def _tested(): pass\ndef _entry(): pass\ndef _visit_name(): pass\n"),
        ("tests/test_a.py", "a._tested()\ngetattr(a, '_visit_' + kind)\n"),
        ("pyproject.toml", "run = 'a:_entry'\n"),
        ("p/a.go", "package p\nfunc near() {}\nfunc far() {}\n"),
        ("p/b.go", "package p\nvar X = near\n"),
        ("q/a.go", "package q\nvar X = far\n"),
        ("r.ts", "export {}\nfunction local() {}\n"),
        ("s.ts", "local()\n"),
    ]);
    assert_eq!(folder.named(Unused), ["far", "local"]);
}

#[test]
fn what_may_be_reached_without_its_name_is_left_alone() {
    let folder = Folder::with(&[
        (
            "a.py",
            "@app.route('/')\ndef _a(): pass\nclass B(Base):\n    def _hook(self): pass\n_c = start()\n",
        ),
        ("a.rs", "#[test]\nfn a() {}\nimpl T for U {\nfn b() {}\n}\nfn _c() {}\n"),
        ("a.go", "package p\n//export d\nfunc d() {}\nconst (\ne = iota\nf\n)\n"),
        (
            "A.java",
            "class A {\n@PostConstruct\nprivate void g() {}\nprivate Object readResolve() {}\n}\n",
        ),
        ("script.js", "function onClick() {}\n"),
        ("a.h", "static int h(void) {}\n"),
    ]);
    assert_eq!(folder.named(Unused), [""; 0]);
}
