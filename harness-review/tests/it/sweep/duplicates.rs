//! Code that stands more than once.

use harness_review::sweep::Kind::Duplicate;

use super::{Folder, TOTAL, renamed};

#[test]
fn copies_are_one_finding_and_each_has_its_own_lines() {
    let commented = TOTAL.replace("    while", "    # Why.\n\n    while");
    let folder = Folder::with(&[
        ("a.py", &format!("x = f(1)\n{TOTAL}def g(): pass\n")),
        ("b.py", &format!("import os\ny = h(2)\n\n{commented}def k(z): pass\n")),
        ("c.py", &format!("\u{feff}{}", renamed(TOTAL).trim_end().replace('\n', "\r\n"))),
    ]);
    assert_eq!(folder.found(Duplicate), ["a.py:2-11 b.py:4-15 c.py:1-10"]);
}

#[test]
fn a_renamed_copy_is_found_in_every_language() {
    let body = "{\nresult = 0;\nif (cart.count > 0 && !rates[1]) {\nresult += cart.price * 3;\n} else {\n\
        result -= rates[cart.kind] / 2;\n}\nif (result >= 100 || check(cart)) {\n\
        result = round(result % max(cart.rebate, 1), 2);\n}\nreturn result;\n}";
    for (extension, head, tail) in [
        ("c", "int total(T cart, U rates)", ""),
        ("cpp", "int total(T cart, U rates)", ""),
        ("go", "package p; func total(cart T, rates U) int", ""),
        ("java", "class A { int total(T cart, U rates)", "}"),
        ("js", "function total(cart, rates)", ""),
        ("rs", "fn total(cart: T, rates: U) -> u8", ""),
        ("ts", "function total(cart: T, rates: U)", ""),
        ("tsx", "function total(cart: T, rates: U)", ""),
    ] {
        let (code, a, b) =
            (format!("{head} {body}{tail}\n"), format!("a.{extension}"), format!("b.{extension}"));
        let folder = Folder::with(&[(&a, &code), (&b, &renamed(&code))]);
        assert_eq!(folder.found(Duplicate), [format!("{a}:1-12 {b}:1-12")]);
    }
}

#[test]
fn the_two_sides_of_a_copy_in_one_file_do_not_overlap() {
    let folder = Folder::with(&[("a.py", &format!("{TOTAL}{}", renamed(TOTAL)))]);
    assert_eq!(folder.found(Duplicate), ["a.py:1-10 a.py:11-20"]);
}

#[test]
fn short_code_lists_and_code_that_only_has_the_same_shape_are_no_duplicates() {
    let lines = |count, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let few_tokens = lines(12, &|n| format!("a{n} = {n}\n"));
    let few_lines = lines(6, &|n| format!("a{n} = f(b[{n}], c.d, {n} + e, not g) or h\n"));
    let imports = lines(12, &|n| format!("from a.b{n} import c{n}, d{n}\n"));
    let fields = |name: &str| lines(20, &|n| format!("self.{name}{n} = {name}{n}\n"));
    let crossed = TOTAL.replace("rates[item.kind]", "cart[result.count]");
    for (a, b) in [
        (&*few_tokens, &*few_tokens),
        (&few_lines, &few_lines),
        (&imports, &imports),
        (&fields("a"), &fields("b")),
        (TOTAL, &crossed),
    ] {
        assert_eq!(Folder::with(&[("a.py", a), ("b.py", b)]).found(Duplicate), [""; 0], "{b}");
    }
}

#[test]
fn a_thousand_copies_are_one_finding() {
    let copies: String = (0..1000).map(|n| format!("{TOTAL}assert {n}\n")).collect();
    let report = Folder::with(&[("a.py", &copies)]).sweep().run().unwrap();
    assert_eq!(report.findings.iter().map(|it| it.others.len()).collect::<Vec<_>>(), [999]);
}
