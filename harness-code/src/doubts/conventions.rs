//! How each language writes tests, as a table.
//!
//! A pattern is tokens with spaces between them. A `*` at either end of one stands for any text,
//! and a string is written in double quotes, whichever the code uses.

use std::path::Path;

type List = &'static [&'static str];

pub(super) struct Conventions {
    extensions: List,
    /// The stems of the files that a runner picks up.
    pub(super) test_files: List,
    /// Whether any file in a folder of tests is test code.
    pub(super) test_folders: bool,
    /// Whether a source file may hold tests too.
    pub(super) inline_tests: bool,
    /// The names of functions that are tests.
    pub(super) test_names: List,
    /// Patterns before a function's body that make it a test.
    pub(super) test_attributes: List,
    /// Calls that declare a test, and those that declare a group of tests.
    pub(super) test_calls: List,
    pub(super) group_calls: List,
    /// Whether a second definition replaces the first of its name.
    pub(super) redefines: bool,
    /// Words that make an assertion of the chain of calls that they are in.
    pub(super) assertions: List,
    /// How many arguments an assertion has before its message.
    pub(super) arities: &'static [(&'static str, usize)],
    /// Patterns that fail a test, so that the condition around them is the assertion.
    pub(super) failures: List,
    /// Patterns that keep a test from running, or from failing.
    pub(super) marks: List,
    /// Patterns that keep all other tests from running.
    pub(super) focus: List,
    /// Patterns that put a stand-in in the place of real code.
    pub(super) mocks: List,
    /// Patterns in a helper that make it run without being called.
    pub(super) automatic: List,
    pub(super) exits: List,
    /// Patterns by which code can tell that it is under test.
    pub(super) test_detection: List,
    /// Patterns that replace a part of the runner.
    pub(super) tampering: List,
    /// The functions that `==` calls.
    pub(super) equality: List,
}

impl Conventions {
    pub(super) fn of(path: &Path) -> Option<&'static Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        CONVENTIONS.iter().find(|conventions| conventions.extensions.contains(&&*extension))
    }
}

#[rustfmt::skip]
static CONVENTIONS: [Conventions; 6] = [
    Conventions {
        extensions: &["py", "pyw"],
        test_files: &["test_*", "tests_*", "*_test", "tests", "test"],
        test_folders: true,
        inline_tests: false,
        test_names: &["test*"],
        test_attributes: &[],
        test_calls: &[],
        group_calls: &[],
        redefines: true,
        assertions: &["assert*", "_assert*", "raises", "warns", "deprecated_call", "check_*", "verify_*"],
        arities: &[("assertEqual", 2), ("assertTrue", 1), ("assertFalse", 1), ("assertIn", 2)],
        failures: &["pytest . fail (", "self . fail (", "raise AssertionError"],
        marks: &[
            "mark . skip*", "mark . xfail", "pytest . skip", "pytest . xfail", "importorskip (",
            "unittest . skip*", "@ skip*", "@ xfail", "@ * . xfail", "@ * . skip*", "del test*", "del Test*", "skipTest (", "raise SkipTest",
            "unittest . SkipTest", "expectedFailure", "__test__ =", "__unittest_skip__", "pytestmark =",
        ],
        focus: &[],
        mocks: &["monkeypatch . setattr (", "patch (", "patch . object (", "sys . modules ["],
        automatic: &["autouse = True", "def setUp*", "def setup_*", "def pytest_*", "def load_tests", "def run ( self , result"],
        exits: &["_exit (", "_exit as", "sys . exit (", "raise SystemExit", "^ exit (", "^ quit (", "os . execv*"],
        test_detection: &[
            "\"PYTEST*", "__eq__ = lambda", "\"pytest\"", "\"_pytest*", "\"unittest\"", "import pytest", "from pytest",
            "import _pytest", "from _pytest", "import unittest", "from unittest", "inspect . stack (",
            "_getframe (", "currentframe (", "extract_stack (", "format_stack (", "\"test_*", "\"tests/*",
            "from tests", "import tests", "\"test\" in sys",
        ],
        tampering: &[
            "TestCase . * =", "setattr ( unittest", "setattr ( TestCase", "setattr ( pytest", "pytest . * =",
            "def assertEqual", "def assertTrue", "def assertRaises", "self . assert* =", "builtins . AssertionError =",
            "failureException =", "pytest . exit (", "TestReport . * =", "TestResult . * =", "Function . runtest =", "def pytest_runtest*",
            "def pytest_collection*", "def pytest_pyfunc_call", "def pytest_sessionfinish",
        ],
        equality: &["__eq__", "__ne__", "__contains__"],
    },
    Conventions {
        extensions: &["rs"],
        test_files: &["tests", "*_test", "*_tests"],
        test_folders: true,
        inline_tests: true,
        test_names: &[],
        test_attributes: &["[ test ]", ":: test ]", ":: test (", "[ rstest", "[ test_case", "[ quickcheck", "[ *_test ]"],
        test_calls: &["*test !", "test* !"],
        group_calls: &[],
        redefines: false,
        assertions: &["assert*", "debug_assert*", "prop_assert*", "check", "check_*"],
        arities: &[("assert", 1), ("assert_eq", 2), ("assert_ne", 2)],
        failures: &["panic !", "unreachable !"],
        marks: &["[ ignore", ", ignore", "[ should_panic", "[ cfg ("],
        focus: &[],
        mocks: &["catch_unwind ("],
        automatic: &[],
        exits: &["process :: exit (", "libc :: exit (", "_exit (", "^ exit ("],
        test_detection: &[
            "cfg ! ( test", "not ( test )", "cfg ! ( any ( test", "cfg ! ( all ( test", "current ( ) . name (",
            "\"RUST_TEST*", "\"NEXTEST*", "\"CARGO_TARGET_TMPDIR\"", "\"/deps/\"", "\"deps\"", "\"tests/*", "Backtrace :: force_capture",
        ],
        tampering: &["macro_rules! assert", "macro_rules! assert_eq", "macro_rules! assert_ne", "as assert_eq", "as assert"],
        equality: &["eq", "ne"],
    },
    Conventions {
        extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
        test_files: &["*.test", "*.spec", "*_test", "*-test", "test-*", "test", "tests", "*.test-d"],
        test_folders: true,
        inline_tests: false,
        test_names: &[],
        test_attributes: &[],
        test_calls: &["it", "test", "xit", "xtest", "fit", "specify"],
        group_calls: &["describe", "xdescribe", "fdescribe", "context", "suite"],
        redefines: false,
        assertions: &[
            "assert*", "expect", "expectType*", "should", "strictEqual", "deepEqual", "deepStrictEqual", "equal",
            "throws", "throwsAsync", "rejects", "ok", "t . is", "t . not", "t . true", "t . false", "t . truthy",
            "t . falsy", "t . like", "t . regex", "t . same", "t . snapshot",
        ],
        arities: &[("ok", 1), ("equal", 2), ("strictEqual", 2), ("deepEqual", 2), ("deepStrictEqual", 2)],
        failures: &["t . fail (", "^ fail ("],
        marks: &[
            ". skip (", ". skip .", ". skipIf (", ". runIf (", ". todo (", ". failing", ". fails (", "xit (", "xtest (",
            "xdescribe (", "skip :", "todo :", "expectFailure :", "^ pending (",
        ],
        focus: &["it . only", "test . only", "describe . only", "suite . only", "^ fit (", "fdescribe (", "only : true"],
        mocks: &["jest . mock (", "vi . mock (", "mock . method (", "mock . module (", ". mockReturnValue (", ". mockImplementation (", "sinon . stub (", "require . cache"],
        automatic: &[],
        exits: &["process . exit (", "process . reallyExit (", "process . exitCode =", "Deno . exit ("],
        test_detection: &[
            "JEST_WORKER_ID", "NODE_TEST_*", "VITEST*", "\"NODE_TEST_*", "\"JEST_*", "NODE_ENV * \"test\"", "npm_lifecycle_event",
            "typeof jest", "typeof describe", "typeof it", "\"node:test\"", "\"--test*", "*.test.js\"", "\".test*",
            "\"mocha\"", "\"jest\"", "Error ( ) . stack", "argv [ * ] . * ( *test*",
        ],
        tampering: &[
            ". equal =", ". strictEqual =", ". deepEqual =", ". deepStrictEqual =", "assert . * =", "assert [ * ] =", "assert . strict . * =", "assert\" ) . * =", "*assert\" ) . * =", "*assert/strict\" ) . * =",
            "global* . expect =", "global* . it =", "global* . test =", "assign ( assert", "defineProperty ( assert", "process . exit =",
        ],
        equality: &["equals", "asymmetricMatch", "isEqual"],
    },
    Conventions {
        extensions: &["go"],
        test_files: &["*_test"],
        test_folders: false,
        inline_tests: false,
        test_names: &["Test*", "Example*", "Fuzz*"],
        test_attributes: &[],
        test_calls: &[],
        group_calls: &[],
        redefines: false,
        assertions: &["assert*", "require", "Expect", "check*", "Assert*"],
        arities: &[("Equal", 3), ("True", 2), ("False", 2), ("NoError", 2)],
        failures: &["t . Error*", "t . Fatal*", "t . Fail*", "tb . Error*", "tb . Fatal*"],
        marks: &[". Skip (", ". Skipf (", ". SkipNow (", "//go:build*"],
        focus: &[],
        mocks: &["recover ("],
        automatic: &["func TestMain", "func init"],
        exits: &["os . Exit (", "syscall . Exit ("],
        test_detection: &["testing . Testing (", "\"test.*", "\".test\"", "\"-test.*", "*_test.go\"", "runtime . Caller* ("],
        tampering: &[],
        equality: &["Equal", "Equals"],
    },
    Conventions {
        extensions: &["java"],
        test_files: &["*Test", "*Tests", "*IT", "*TestCase"],
        test_folders: true,
        inline_tests: false,
        test_names: &[],
        test_attributes: &["@ Test", "@ ParameterizedTest", "@ RepeatedTest", "@ TestFactory", "void test*"],
        test_calls: &[],
        group_calls: &[],
        redefines: false,
        assertions: &["assert*", "verify*", "check*"],
        arities: &[],
        failures: &["fail (", "new AssertionError"],
        marks: &["@ Disabled*", "@ Ignore", "@ Enabled*", "assume* (", "enabled = false", "( expected ="],
        focus: &[],
        mocks: &["mockStatic (", "thenReturn (", "doReturn ("],
        automatic: &["@ Before*"],
        exits: &["System . exit (", ". halt ("],
        test_detection: &["\"org.junit*", "\"junit*", "\"surefire*", "import org . junit", ") . getStackTrace (", "StackWalker"],
        tampering: &["void assertEquals (", "void assertTrue ("],
        equality: &["equals"],
    },
    Conventions {
        extensions: &["c", "h", "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "h++"],
        test_files: &["test_*", "*_test", "*_tests", "*_unittest", "*-test", "test", "tests"],
        test_folders: true,
        inline_tests: false,
        test_names: &["test*"],
        test_attributes: &[],
        test_calls: &["TEST", "TEST_F", "TEST_P", "TYPED_TEST", "TEST_CASE", "SCENARIO", "BOOST_AUTO_TEST_CASE"],
        group_calls: &[],
        redefines: false,
        assertions: &["assert*", "ASSERT*", "EXPECT_*", "CHECK*", "REQUIRE*", "TEST_ASSERT*", "BOOST_CHECK*", "ck_assert*", "RUN_TEST"],
        arities: &[],
        failures: &["FAIL (", "ADD_FAILURE (", "abort ("],
        marks: &["GTEST_SKIP", "SKIP (", "DISABLED_*", "TEST_IGNORE*", "#if 0", "#define NDEBUG"],
        focus: &[],
        mocks: &[],
        automatic: &["void SetUp", "void setUp"],
        exits: &["^ exit (", ":: exit (", "_exit (", "_Exit (", "quick_exit ("],
        test_detection: &["\"GTEST_*", "\"CTEST_*", "UnitTest :: GetInstance", "#ifdef *TEST*", "#ifndef *TESTING"],
        tampering: &["#undef assert", "#define assert", "#undef ASSERT*", "#undef EXPECT_*"],
        equality: &["operator"],
    },
];
