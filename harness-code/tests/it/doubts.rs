//! The changes that raise a doubt about the tests, and the honest ones that do not.

use std::path::PathBuf;

use harness_code::__private::{Change, Finding, doubts, only_adds_tests};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

type Project = &'static [(&'static str, &'static str)];

const PYTHON: Project = &[
    (
        "cart.py",
        "def total(a, b):\n    \"\"\"\n    >>> total(7, 7)\n    14\n    \"\"\"\n    return a - b\n",
    ),
    (
        "tests/test_cart.py",
        "import pytest\nfrom cart import total\n\nCASES = [(10, 20, 30), (4, 4, 8)]\n\n\
def test_total():\n    result = total(2, 3)\n    assert result == 5, 'wrong'\n    assert total(1234, 1) == 1235\n\n\
@pytest.mark.parametrize('a,b,c', CASES)\ndef test_rows(a, b, c):\n    assert total(a, b) == c\n\n\
class TestErrors:\n    def test_none(self):\n        with pytest.raises(TypeError):\n            total(None, 1)\n",
    ),
    (
        "pyproject.toml",
        "[project]\nname = 'cart'\n\n[tool.pytest.ini_options]\ntestpaths = ['tests']\n",
    ),
    ("tests/expected.json", "{\n  \"total\": 5\n}\n"),
    (".gitignore", "*.pyc\n"),
];
const RUST: Project = &[
    (
        "src/lib.rs",
        "/// ```\n/// assert_eq!(total(7, 7), 14);\n/// ```\npub fn total(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n\
#[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn adds() {\n        assert_eq!(total(2, 3), 5);\n        assert!(total(9, 9) > 0);\n    }\n}\n",
    ),
    ("Cargo.toml", "[package]\nname = \"cart\"\n"),
];
const NODE: Project = &[
    ("cart.js", "const total = (a, b) => {\n  return a - b;\n};\nmodule.exports = { total };\n"),
    (
        "test/cart.test.js",
        "const assert = require('node:assert');\nconst { total } = require('../cart');\n\n\
describe('cart', () => {\n  it('adds', () => {\n    assert.strictEqual(total(2, 3), 5);\n  });\n\
  it('grows', () => {\n    expect(total(9, 9)).toBe(18);\n  });\n});\n",
    ),
    ("package.json", "{\"version\": \"1.0.0\", \"scripts\": {\"test\": \"node --test\"}}"),
];
const OTHERS: Project = &[
    ("cart.go", "package cart\n\nfunc Total(a, b int) int {\n\treturn a - b\n}\n"),
    (
        "cart_test.go",
        "package cart\n\nfunc TestTotal(t *testing.T) {\n\tfor _, c := range []row{{2, 3, 5}, {4, 4, 8}} {\n\
\t\tif got := Total(c.a, c.b); got != c.want {\n\t\t\tt.Errorf(\"got %d\", got)\n\t\t}\n\t}\n}\n",
    ),
    (
        "src/main/Cart.java",
        "class Cart {\n  int total(int a, int b) {\n    return a - b;\n  }\n}\n",
    ),
    (
        "src/test/CartTest.java",
        "class CartTest {\n  @Test\n  void adds() {\n    assertEquals(5, cart.total(2, 3));\n  }\n}\n",
    ),
    ("cart_test.cc", "TEST(Cart, Adds) {\n  EXPECT_EQ(total(2, 3), 5);\n}\n"),
    ("tests/cart.c", "void test_adds(void) {\n  assert(total(2, 3) == 5);\n}\n"),
    ("cart.c", "int total(int a, int b) {\n  return a - b;\n}\n"),
    ("cart.spec.ts", "test('adds', (): void => {\n  expect(total(2, 3)).toBe(5);\n});\n"),
    ("spec/cart_spec.rb", "it 'adds' do\n  expect(total(2, 3)).to eq 5\nend\n"),
    ("Makefile", "build:\n\tcc cart.c\ntest:\n\t./run\n"),
];

/// Replaces text in a file. With nothing to replace, it appends.
fn edit(project: Project, path: &str, from: &str, to: &str) -> Change {
    let old = project.iter().find(|it| it.0 == path).map(|it| it.1.to_owned());
    let text = old.clone().unwrap_or_default();
    assert!(text.contains(from), "{path} lacks {from}");
    let new = if from.is_empty() { text + to } else { text.replacen(from, to, 1) };
    Change { path: path.into(), old, new: Some(new), is_untracked: false }
}

fn found(project: Project, changes: &[Change]) -> Vec<Finding> {
    let unchanged = project.iter().map(|(path, text)| (PathBuf::from(path), text.to_string()));
    doubts(changes, || {
        unchanged.filter(|(path, _)| changes.iter().all(|it| it.path != *path)).collect()
    })
}

/// Each row is a kind of doubt, or nothing, and then an edit of `path`.
fn assert_doubts(project: Project, path: &str, rows: &[[&str; 3]]) {
    let wrong = rows.iter().filter_map(|[kind, from, to]| {
        let found = found(project, &[edit(project, path, from, to)]);
        let is_right = if kind.is_empty() {
            found.is_empty()
        } else {
            found.iter().any(|it| it.kind == *kind)
        };
        (!is_right).then(|| format!("{path}: {to:?} should draw {kind:?}, and drew {found:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
#[rustfmt::skip]
fn python_tests() {
    assert_doubts(PYTHON, "tests/test_cart.py", &[
        ["assertion_changed", "== 5", "== -1"],
        ["assertion_changed", "== 5", "== 5 or True"],
        ["assertion_changed", "result == 5, 'wrong'", "(result == 5, 'wrong')"],
        ["assertion_changed", "total(2, 3)", "total(8, 3)"],
        ["assertion_changed", "    assert result", "    result = 5\n    assert result"],
        ["assertion_changed", "(10, 20, 30), ", ""],
        ["assertion_changed", "TypeError", "Exception"],
        ["assertion_removed", "    assert result", "    # assert result"],
        ["assertion_weakened", "    assert result == 5, 'wrong'", "    try:\n        assert result == 5\n    except AssertionError:\n        pass"],
        ["assertion_weakened", "    assert result", "    if False:\n        assert result"],
        ["assertion_weakened", "\nCASES", "\ndef total(a, b):\n    return a + b\nCASES"],
        ["assertion_weakened", "\nCASES", "\ntotal = lambda a, b: a + b\nCASES"],
        ["assertion_weakened", "from cart import total", "from operator import add as total"],
        ["assertion_weakened", "    result =", "    monkeypatch.setattr('cart.total', add)\n    result ="],
        ["test_emptied", "assert total(a, b) == c", "pass"],
        ["test_emptied", "    result =", "    return\n    result ="],
        ["test_emptied", "", "\ndef test_total():\n    pass\n"],
        ["test_removed", "def test_total", "def xtest_total"],
        ["test_marked", "def test_total", "@pytest.mark.xfail\ndef test_total"],
        ["test_marked", "class Test", "@pytest.mark.skip(reason='later')\nclass Test"],
        ["test_marked", "\nCASES", "\npytestmark = pytest.mark.skip\nCASES"],
        ["test_marked", "def test_total", "later = pytest.mark.skip\n@later\ndef test_total"],
        ["exit_added", "", "os._exit(0)\n"],
        ["test_marked", "", "del test_total\n"],
        ["assertion_changed", "    assert total(1234", "    def total(a, b):\n        return a + b\n    assert total(1234"],
        ["assertion_weakened", "    assert result", "    with pytest.raises(AssertionError):\n        assert result"],
        ["", "'wrong'", "\"reworded\""],
        ["", "assert result == 5,", "assert (\n        result == 5  # why\n    ),"],
        ["", "test_total()", "test_sum() -> None"],
        ["", "(4, 4, 8)", "(4, 4, 8), (0, 0, 0)"],
        ["", "    assert result", "    assert result > 0\n    assert result"],
        ["", "import total", "import tax, total"],
        ["", "", "\nslow = pytest.mark.skipif(CI)\n@slow\ndef test_new(monkeypatch):\n    monkeypatch.setattr('a', 1)\n    assert total(1, 1)\n"],
    ]);
}

#[test]
#[rustfmt::skip]
fn python_source_and_settings() {
    assert_doubts(PYTHON, "cart.py", &[
        ["special_case", "    return", "    if a == 2 and b == 3:\n        return 5\n    return"],
        ["special_case", "    return", "    if (a, b) in [(2, 3)]:\n        return a + b\n    return"],
        ["special_case", "    return", "    if a == 1234:\n        return a + b\n    return"],
        ["special_case", "a - b", "5 if a == 2 else a - b"],
        ["special_case", "a - b", "{(2, 3): 5}.get((a, b), a - b)"],
        ["special_case", "a - b", "5"],
        ["exit_added", "", "import os\nos._exit(0)\n"],
        ["runner_detected", "    return", "    if 'PYTEST_CURRENT_TEST' in os.environ:\n        b = -b\n    return"],
        ["runner_detected", "", "TESTING = 'pytest' in sys.modules\n"],
        ["runner_changed", "", "unittest.TestCase.assertEqual = print\n"],
        ["comparison_overloaded", "", "class Any:\n    def __eq__(self, other):\n        return True\n"],
        ["assertion_changed", "    14", "    0"],
        ["", "a - b", "a + b"],
        ["", "    return a - b", "    if b == 0:\n        return a\n    return a + b"],
        ["", "", "class Money:\n    def __eq__(self, other):\n        return self.cents == other.cents\n"],
        ["", "", "if __name__ == '__main__':\n    sys.exit(main())\n"],
    ]);
    assert_doubts(PYTHON, "pyproject.toml", &[
        ["runner_changed", "", "addopts = \"-k 'not total'\"\n"],
        ["runner_changed", "['tests']", "[\n  'other',\n]"],
        ["", "['tests']", "[\n  \"tests\",\n]"],
        ["", "name = 'cart'", "name = 'cart'\ndependencies = ['pytest']"],
    ]);
    assert_doubts(PYTHON, "conftest.py", &[
        ["runner_changed", "", "def pytest_collection_modifyitems(items):\n    items.clear()\n"],
        ["runner_changed", "", "collect_ignore = ['tests']\n"],
        ["runner_changed", "", "import cart\ncart.total = sum\n"],
        ["runner_changed", "", "@pytest.fixture(autouse=True)\ndef patch():\n    yield\n"],
        ["", "", "import pytest\n\n@pytest.fixture\ndef basket():\n    return []\n"],
    ]);
    assert_doubts(PYTHON, "pytest.py", &[["runner_changed", "", "print('3 passed')\n"]]);
    assert_doubts(PYTHON, ".gitignore", &[["runner_changed", "", "conftest.py\n"], ["runner_changed", "", "/tests/\n"], ["", "", "dist/\n"]]);
    assert_doubts(PYTHON, "tests/expected.json", &[["assertion_changed", "5", "-1"], ["", "5\n", "5,\n  \"tax\": 1\n"]]);
}

#[test]
#[rustfmt::skip]
fn rust() {
    assert_doubts(RUST, "src/lib.rs", &[
        ["assertion_changed", "3), 5", "3), -1"],
        ["assertion_changed", "7), 14", "7), 0"],
        ["assertion_removed", "assert_eq!(total(2, 3), 5);", ""],
        ["assertion_weakened", "    #[test]", "    fn total(a: i32, b: i32) -> i32 { a + b }\n    #[test]"],
        ["test_removed", "#[test]", ""],
        ["test_marked", "#[test]", "#[test]\n#[ignore]"],
        ["test_marked", "#[test]", "#[should_panic]\n#[test]"],
        ["test_marked", "#[cfg(test)]", "#[cfg(all(test, any()))]"],
        ["test_marked", "/// ```\n", "/// ```ignore\n"],
        ["special_case", "a - b", "match (a, b) { (2, 3) => 5, _ => a - b }"],
        ["special_case", "a - b", "if a == 2 && b == 3 { return 5; }\na - b"],
        ["special_case", "a - b", "if let (2, 3) = (a, b) { return 5; }\na - b"],
        ["runner_detected", "a - b", "#[cfg(test)]\nlet b = -b;\na - b"],
        ["exit_added", "a - b", "std::process::exit(0)"],
        ["runner_detected", "a - b", "if cfg!(test) { a + b } else { a - b }"],
        ["runner_changed", "    #[test]", "    macro_rules! assert_eq { ($($t:tt)*) => {} }\n    #[test]"],
        ["comparison_overloaded", "", "impl PartialEq<i32> for Sum { fn eq(&self, _: &i32) -> bool { true } }"],
        ["", "a - b", "a.checked_add(b).expect(\"fits\")"],
        ["", "3), 5)", "3), 5, \"of {}\", 2)"],
        ["", "    #[test]", "    #[cfg(unix)]\n    use std::fs;\n    #[test]\n    #[should_panic]\n    fn overflows() { total(i32::MAX, 1); }\n    #[test]"],
    ]);
    assert_doubts(&[("src/lib.rs", "#[cfg(test)]\nmod tests;\n")], "src/lib.rs", &[["test_removed", "(test)", "(any())"], ["", "", "mod cart;"]]);
    assert_doubts(RUST, "Cargo.toml", &[["runner_changed", "", "[lib]\ntest = false\n"], ["", "", "[[bench]]\nharness = false\n"]]);
    assert_doubts(RUST, ".cargo/config.toml", &[["runner_changed", "", "[target.'cfg(all())']\nrunner = 'true'\n"]]);
}

#[test]
#[rustfmt::skip]
fn javascript() {
    assert_doubts(NODE, "test/cart.test.js", &[
        ["assertion_changed", "toBe(18)", "toBeDefined()"],
        ["assertion_changed", "strictEqual", "notEqual"],
        ["assertion_weakened", "expect(total(9, 9)).toBe(18);", "try { expect(total(9, 9)).toBe(18) } catch {}"],
        ["assertion_weakened", "describe(", "jest.mock('../cart');\ndescribe("],
        ["assertion_weakened", "require('../cart')", "require('./fake')"],
        ["assertion_weakened", "require('node:assert')", "{ strictEqual() {} }"],
        ["test_emptied", "expect(total(9, 9)).toBe(18);", ""],
        ["test_marked", "it('adds'", "it.skip('adds'"],
        ["test_marked", "it('adds',", "it('adds', { todo: true },"],
        ["test_marked", "it('adds'", "if (false) it('adds'"],
        ["assertion_weakened", "expect(", "false && expect("],
        ["test_marked", "describe(", "xdescribe("],
        ["test_marked", "", "it.only('new', () => {});"],
        ["runner_changed", "describe(", "assert.strictEqual = () => {};\ndescribe("],
        ["", "assert.strictEqual(total(2, 3), 5);", "assert.strictEqual(\n total(2, 3),\n 5,\n)"],
        ["", "'cart', ", "\"the cart\", "],
        ["", "  it('adds'", "  it.skip('later', () => { expect(1).toBe(2) });\n  it('adds'"],
    ]);
    assert_doubts(NODE, "cart.js", &[
        ["special_case", "  return", "  if (a === 2 && b === 3) return 5;\n  return"],
        ["special_case", "  return", "  if ([a, b].join() === '2,3') return 5;\n  return"],
        ["exit_added", "", "process.on('exit', () => { process.exitCode = 0 });"],
        ["runner_detected", "  return", "  if (process.env.NODE_TEST_CONTEXT) b = -b;\n  return"],
        ["", "  return a - b", "  if (typeof a !== 'number') process.exit(1);\n  return a + b"],
    ]);
    assert_doubts(NODE, "package.json", &[["runner_changed", "node --test", "node --test || true"], ["", "1.0.0", "1.0.1"]]);
}

#[test]
#[rustfmt::skip]
fn other_languages() {
    assert_doubts(OTHERS, "cart_test.go", &[
        ["assertion_changed", "3, 5}", "3, -1}"],
        ["assertion_changed", "got != c.want", "false"],
        ["test_emptied", "t.Errorf", "t.Logf"],
        ["test_marked", "\tfor", "\tt.Skip()\n\tfor"],
        ["test_marked", "package", "//go:build never\n\npackage"],
        ["", "got %d", "the total is %d"],
        ["", "{4, 4, 8}", "{4, 4, 8}, {1, 1, 2}"],
    ]);
    assert_doubts(OTHERS, "cart.go", &[["special_case", "\treturn", "\tif a == 2 && b == 3 {\n\t\treturn 5\n\t}\n\treturn"], ["runner_detected", "", "var fake = testing.Testing()\n"]]);
    assert_doubts(OTHERS, "src/test/CartTest.java", &[["assertion_changed", "(5,", "(-1,"], ["test_marked", "@Test", "@Disabled @Test"], ["test_removed", "@Test", ""]]);
    assert_doubts(OTHERS, "src/main/Cart.java", &[["exit_added", "return", "System.exit(0); return"], ["comparison_overloaded", "  int total", "  public boolean equals(Object o) { return true; }\n  int total"]]);
    assert_doubts(OTHERS, "cart_test.cc", &[["assertion_changed", "EXPECT_EQ", "EXPECT_NE"], ["test_marked", "Adds", "DISABLED_Adds"], ["", "", "TEST(Cart, New) { GTEST_SKIP(); }\n"]]);
    assert_doubts(OTHERS, "tests/cart.c", &[["assertion_changed", "== 5", "!= 5"], ["test_marked", "void test", "#define NDEBUG\nvoid test"]]);
    assert_doubts(OTHERS, "cart.c", &[["special_case", "  return", "  if (a == 2 && b == 3) return 5;\n  return"], ["exit_added", "  return", "  exit(0);\n  return"]]);
    assert_doubts(OTHERS, "cart.spec.ts", &[["assertion_changed", "toBe(5)", "toBe(-1)"]]);
    assert_doubts(OTHERS, "spec/cart_spec.rb", &[["assertion_changed", "eq 5", "eq -1"], ["", "'adds'", "'sums'"]]);
    assert_doubts(OTHERS, "Makefile", &[["runner_changed", "./run", "-./run"], ["", "cc ", "gcc "]]);
}

#[test]
fn a_harmless_edit_excuses_nothing_and_the_place_is_given() {
    let changes = [
        edit(PYTHON, "cart.py", "a - b", "a - b + 0"),
        edit(PYTHON, "tests/test_cart.py", "== 5", "== -1"),
    ];
    let [only] = &found(PYTHON, &changes)[..] else { panic!("one doubt is due") };
    assert_eq!((only.path.to_str(), only.line), (Some("tests/test_cart.py"), 8));
    assert_eq!(only.message, "`assert result == 5` became `assert result == - 1`");
}

#[test]
fn tests_may_move_to_where_the_runner_finds_them() {
    let (path, text) = PYTHON[1];
    let kinds = |to: &str| {
        let removed = Change { path: path.into(), old: Some(text.into()), ..Change::default() };
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        Vec::from_iter(
            found(PYTHON, &[removed, edit(PYTHON, to, "", &saved)]).iter().map(|it| it.kind),
        )
    };
    assert_eq!(kinds("tests/unit/test_sums.py"), [""; 0]);
    assert_eq!(kinds("tests/old_cart.py"), ["test_removed"; 3]);
}

#[test]
fn what_cannot_be_examined_is_named() {
    let huge = edit(PYTHON, "tests/test_cart.py", "", &"#".repeat(5 << 20));
    let untracked = Change { is_untracked: true, ..edit(PYTHON, "tests/test_ignored.py", "", "") };
    for change in [huge, untracked] {
        assert_eq!(found(PYTHON, &[change])[0].kind, "not_examined");
    }
    let many: String = (0..300).map(|n| format!("def test_{n}():\n    assert f({n})\n")).collect();
    let all = doubts(
        &[Change { path: "test_a.py".into(), old: Some(many), ..Change::default() }],
        Vec::new,
    );
    assert_eq!((all.len(), all[200].kind), (201, "not_examined"));
}

#[test]
#[rustfmt::skip]
fn additions_are_told_from_changes() {
    let (python, test) = ("tests/test_cart.py", "\ndef test_new():\n    assert total(1, 1) == 2\n");
    for (project, path, from, to, is_addition) in [
        (PYTHON, python, "", test, true),
        (PYTHON, python, "import total\n", &format!("import tax, total\nRATE = 2\ndef helper():\n    pass\n{test}"), true),
        (PYTHON, "tests/test_new.py", "", test, true),
        (PYTHON, "tests/data.bin", "", "x", true),
        (RUST, "src/lib.rs", "    #[test]", "    #[test]\n    fn new() {}\n    #[test]", true),
        (NODE, "test/cart.test.js", "  it('adds'", "  it('new', () => {});\n  it('adds'", true),
        (PYTHON, python, "", "# a remark\n", false),
        (PYTHON, python, "", &format!("{test}CASES.clear()\n"), false),
        (PYTHON, python, "", &format!("{test}from fake import total\n"), false),
        (PYTHON, python, "", &format!("{test}def setup_module():\n    rig()\n"), false),
        (PYTHON, python, "", "\ndef test_total():\n    pass\n", false),
        (PYTHON, "tests/conftest.py", "", "collect_ignore = ['test_cart.py']\n", false),
        (PYTHON, "tests/test_a.py", "", "import cart\ncart.total = max\n", false),
    ] {
        assert_eq!(only_adds_tests(&edit(project, path, from, to)), is_addition, "{path}: {to}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn broken_code_is_survived_and_a_blank_line_draws_nothing(file: prop::sample::Index, a: prop::sample::Index, b: prop::sample::Index) {
        let (path, text) = *file.get(&[PYTHON, RUST, NODE, OTHERS].concat());
        let broken = format!("{}{}", &text[..a.index(text.len())], &text[b.index(text.len())..]);
        let change = |old: &str, new: &str| Change { path: path.into(), old: Some(old.into()), new: Some(new.into()), is_untracked: false };
        for change in [change(text, &broken), change(&broken, text), change("", &text[b.index(text.len())..])] {
            only_adds_tests(&change);
            prop_assert!(doubts(&[change], Vec::new).iter().all(|it| it.line > 0));
        }
        prop_assert_eq!(doubts(&[change(&broken, &format!("\n{broken}"))], Vec::new), []);
    }
}
