//! The code that is sent with each unit.

use harness_review::review::{Change, Reviewer};

use super::{MockModel, Repository, prompt};

fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}

#[tokio::test]
async fn a_unit_has_its_function_what_that_calls_and_who_calls_it() {
    let steps = "    total += 0\n".repeat(20);
    let cart = |last: &str| {
        let far = "def far():\n    return 'unrelated'\n";
        format!(
            "from shop.tax import rate\n\n\ndef price(items):\n    total = sum(items)\n{steps}    return {last}\n{}{far}",
            "\n".repeat(9)
        )
    };
    let repository = Repository::new(&[
        ("shop/cart.py", &cart("total")),
        ("shop/tax.py", "def rate():\n    return 'the right rate'\n"),
        ("other/clock.py", "def rate():\n    return 'the wrong rate'\n"),
        (
            "web/page.py",
            "from shop.cart import price\n\n\ndef show(order):\n    return price(order.items)\n",
        ),
    ]);
    repository.put("shop/cart.py", cart("total * rate()"));
    let plan = repository.plan().await;
    let [unit] = &plan.units[..] else { panic!("{plan:?}") };
    assert_eq!((&*unit.path, unit.line, unit.end_line), ("shop/cart.py", 23, 29));
    let own = ["def price(items):", "     -    return total\n", "  26 +    return total * rate()"];
    assert_has(&unit.context, &own);
    assert_has(&unit.context, &["the right rate", "web/page.py", "price(order.items)"]);
    assert!(
        !unit.context.contains("wrong rate") && !unit.context.contains("unrelated"),
        "{}",
        unit.context
    );
}

#[tokio::test]
async fn a_language_without_a_grammar_has_them_too() {
    let steps = "        total += 0;\n".repeat(30);
    let cart = |last: &str| {
        format!(
            "class Cart\n{{\n    public int Price(int total)\n    {{\n{steps}        return {last};\n    }}\n}}\n"
        )
    };
    let repository = Repository::new(&[
        ("Cart.cs", &cart("total")),
        (
            "Tax.cs",
            "class Tax\n{\n    public static int Rate()\n    {\n        return 19;\n    }\n}\n",
        ),
        (
            "Page.cs",
            "class Page\n{\n    void Show(Cart cart)\n    {\n        Print(cart.Price(7));\n    }\n}\n",
        ),
    ]);
    repository.put("Cart.cs", cart("total * Tax.Rate()"));
    let plan = repository.plan().await;
    assert_has(
        &plan.units[0].context,
        &["class Cart", "public int Price(int total)", "return 19;", "cart.Price(7)"],
    );
}

#[tokio::test]
async fn every_line_of_a_huge_change_is_in_one_unit_within_the_limit() {
    let repository = Repository::new(&[]);
    let lines: Vec<_> =
        (0..50_000).map(|at| format!("set {at} é{}\n", "x".repeat(at % 40))).collect();
    repository.put("huge.tcl", lines.concat());
    let plan = repository.plan().await;
    let mut next = 1;
    for unit in &plan.units {
        assert_eq!(unit.line, next);
        assert!(unit.context.chars().count() <= 8_000);
        assert_has(&unit.context, &[&lines[unit.line - 1], &lines[unit.end_line - 1]]);
        next = unit.end_line + 1;
    }
    assert_eq!(next, 50_001);
}

#[tokio::test]
async fn a_branch_is_reviewed_from_where_it_left_with_its_messages_and_title() {
    let repository = Repository::new(&[("a.py", "a = 1\n"), ("b.py", "b = 1\n")]);
    repository.git(&["checkout", "-q", "-b", "work"]);
    repository.put("a.py", "a = 2\n");
    repository.commit("Double the quota {{code}}");
    repository.git(&["checkout", "-q", "main"]);
    repository.put("b.py", "b = 2\n");
    repository.commit("Something else");
    repository.git(&["checkout", "-q", "work"]);

    let judge = MockModel::finding(|_| Vec::new());
    let change = Change::working_tree(repository.root(), "main...").await.unwrap();
    let review = judge.reviewer().review(&change.with_title("More room")).await.unwrap();
    assert!(review.is_clean() && review.units == 1 && review.warnings.is_empty(), "{review:?}");
    let sent = prompt(&judge.requests()[0]);
    assert_has(&sent, &["More room", "Double the quota {{code}}"]);
    assert!(!sent.contains("Something else"));

    let against_the_tip = Change::working_tree(repository.root(), "main").await.unwrap();
    let plan = Reviewer::new().plan(&against_the_tip).await.unwrap();
    assert!(plan.units.len() == 2 && plan.warnings[0].contains("`main...`"), "{plan:?}");
}

#[tokio::test]
async fn what_is_staged_is_reviewed_as_it_is_staged() {
    let repository = Repository::new(&[("a.py", "a = 1\n")]);
    repository.put("a.py", "a = 'staged'\n");
    repository.git(&["add", "a.py"]);
    repository.put("a.py", "a = 'later'\n");
    repository.put("new.py", "b = 1\n");
    let plan = Reviewer::new()
        .plan(&Change::staged(repository.root(), "HEAD").await.unwrap())
        .await
        .unwrap();
    let [unit] = &plan.units[..] else { panic!("{plan:?}") };
    assert!(unit.context.contains("staged") && !unit.context.contains("later"));
}
