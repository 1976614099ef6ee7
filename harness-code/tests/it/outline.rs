//! The definitions that each language has.

use harness_code::{ParseError, Source};

fn outline(path: &str, text: &str) -> Vec<String> {
    let source = Source::parse(path, text).unwrap();
    let lines = source.outline().iter().map(|definition| {
        let (first, last) = definition.lines().into_inner();
        format!("{first}-{last} {}: {}", definition.full_name(), definition.signature())
    });
    lines.collect()
}

#[test]
fn rust_definitions_take_in_their_comments_and_attributes() {
    let text = "//! A crate.\nconst N: u8 = 1; // of N\n/// A stack.\n#[derive(\n  Debug,\n)]\nstruct Stack<T>(T);\n\nimpl<T> Drop for Stack<T> {\n    fn drop(\n        &mut self,\n    ) {\n    }\n}\nmod a { fn b() {} }\n";
    assert_eq!(
        outline("a.rs", text),
        [
            "2-2 N: const N: u8 = 1",
            "3-7 Stack: struct Stack<T>",
            "9-14 Stack: impl<T> Drop for Stack<T>",
            "10-13 Stack.drop: fn drop(&mut self)",
            "15-15 a: mod a",
            "15-15 a.b: fn b()",
        ]
    );
}

const PYTHON: &str = "LIMIT = 3\n\n@dataclass\nclass Cart(Base):\n    @property\n    async def total(self) -> int:\n        # Why.\n        def inner(): pass\n        return 1\n";

#[test]
fn python_definitions_nest() {
    assert_eq!(
        outline("a.py", PYTHON),
        [
            "1-1 LIMIT: LIMIT = 3",
            "3-9 Cart: class Cart(Base)",
            "5-9 Cart.total: async def total(self) -> int",
            "8-8 Cart.total.inner: def inner()",
        ]
    );
    let source = Source::parse("a.py", PYTHON).unwrap();
    let at = |line| source.definition_at(line).map(|found| (found.name(), found.depth()));
    assert_eq!([2, 4, 9, 10].map(at), [None, Some(("Cart", 0)), Some(("total", 1)), None]);
}

#[test]
fn a_text_has_one_outline_however_it_was_saved() {
    let saved = [
        PYTHON.replace('\n', "\r\n"),
        PYTHON.replace('\n', "\r"),
        format!("\u{feff}{}", PYTHON.trim_end()),
    ];
    for text in saved {
        assert_eq!(outline("A.PY", &text), outline("a.py", PYTHON), "{text:?}");
    }
}

#[test]
fn javascript_has_many_ways_to_define_a_function() {
    let text = "export const App = () => <p>hi</p>;\napp.use = function (a) {\n};\nclass A {\n  go = () => 1;\n  static run() {}\n}\ndescribe('cart', () => {\n  it('adds \"a\"', () => {});\n});\nexport function f() {}\n";
    for path in ["a.js", "a.jsx", "a.tsx"] {
        let names: Vec<_> = outline(path, text)
            .iter()
            .map(|line| line.split(':').next().unwrap().to_owned())
            .collect();
        assert_eq!(
            names,
            [
                "1-1 App",
                "2-3 app.use",
                "4-7 A",
                "5-5 A.go",
                "6-6 A.run",
                "8-10 cart",
                "9-9 cart.adds \"a\"",
                "11-11 f"
            ]
        );
    }
}

#[test]
fn typescript_has_types() {
    let text = "/** Doc. */\nexport interface A {\n  go(): void;\n}\ntype B = <T>(a: T) => T;\nnamespace N {\n  export enum E { X }\n}\n";
    assert_eq!(
        outline("a.ts", text),
        [
            "1-4 A: export interface A",
            "3-3 A.go: go(): void",
            "5-5 B: type B = <T>(a: T) => T",
            "6-8 N: namespace N",
            "7-7 N.E: export enum E"
        ]
    );
}

#[test]
fn a_go_method_belongs_to_its_receiver() {
    let text = "package a\n\n// List holds.\ntype List[T any] struct {\n}\n\nfunc (l *List[T]) Len() int {\n\treturn 0\n}";
    assert_eq!(
        outline("a.go", text),
        ["3-5 List: type List[T any] struct", "7-9 List.Len: func (l *List[T]) Len() int"]
    );
}

#[test]
fn a_java_signature_leaves_out_annotations() {
    let text = "class A {\n  A() {}\n  /** Doc. */\n  @Override\n  public String toString() {\n    return \"\";\n  }\n}\n";
    assert_eq!(
        outline("A.java", text),
        ["1-8 A: class A", "2-2 A.A: A()", "3-7 A.toString: public String toString()"]
    );
}

#[test]
fn c_and_cpp_functions_are_named_through_their_pointers() {
    let text = "struct s { int a; };\nchar **split(char *text) {\n  return 0;\n}\n";
    for path in ["a.c", "a.h", "a.cpp"] {
        assert_eq!(outline(path, text), ["1-1 s: struct s", "2-4 split: char **split(char *text)"]);
    }
    let text = "template <class T>\nT &Box<T>::get() {\n}\n";
    let source = Source::parse("a.cc", text).unwrap();
    assert_eq!((source.outline()[0].name(), source.outline()[0].lines()), ("get", 1..=3));
}

#[test]
fn a_broken_text_keeps_the_definitions_that_are_whole() {
    assert_eq!(outline("a.rs", "fn a() { let = ; }\nfn b() {}\n")[1], "2-2 b: fn b()");
}

#[test]
fn parsing_has_limits() {
    assert_eq!(Source::parse("a.rb", "").unwrap_err(), ParseError::UnknownLanguage);
    assert_eq!(Source::parse("a.rs", &" ".repeat(5 << 20)).unwrap_err(), ParseError::TooLarge);
    let nested = "mod a {\n".repeat(300) + &"}\n".repeat(300);
    assert_eq!(outline("a.rs", &nested).len(), 16);
}
