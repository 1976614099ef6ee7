//! Read on source files: where a page ends, the outline of the rest, and definitions by name.

use harness_tools::Read;
use serde_json::json;

use crate::support::{Project, assert_has};

/// A class of `methods` methods. Each has 20 lines and an empty one, and the first is on line 2.
fn class(methods: usize) -> String {
    let body = "        total = total + compute(first, second)\n".repeat(18);
    let method = |n| format!("    @traced\n    def step_{n}(self, first, second):\n{body}\n");
    "class Big:\n".to_owned() + &(0..methods).map(method).collect::<String>()
}

fn numbers(page: &str) -> Vec<usize> {
    page.lines().filter_map(|line| line.split_once('\t')?.0.parse().ok()).collect()
}

#[tokio::test]
async fn pages_end_between_definitions_and_outline_the_rest() {
    let project = Project::new();
    project.put("big.py", class(100).replace('\n', "\r\n"));
    let first = project.ok(Read::new(), json!({"file_path": "big.py"})).await;
    assert_has(
        &first,
        &["\n1-2100 class Big\n", "\n 2081-2100 def step_99(self, first, second)\n", " of 2101: "],
    );
    assert!(!first.contains("-21 def step_0"));

    let mut seen = Vec::new();
    while seen.len() < 2101 {
        let input = json!({"file_path": "big.py", "offset": seen.len() + 1});
        let page = project.ok(Read::new(), input).await;
        assert!(page.len() < 29_000);
        seen.extend(numbers(&page));
        assert!(seen.len() % 21 <= 1, "a page ends at line {}", seen.len());
    }
    assert_eq!(seen, (1..=2101).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_limit_is_kept_to_the_line_and_any_file_gives_its_total() {
    let project = Project::new();
    project.put("big.py", class(100));
    let page = project.ok(Read::new(), json!({"file_path": "big.py", "limit": 2})).await;
    assert_eq!(page, "1\tclass Big:\n2\t    @traced\n[lines 1-2 of 2101: continue with offset=3]");
    project.put("big.txt", "a\n".repeat(2500));
    let page = project.ok(Read::new(), json!({"file_path": "big.txt"})).await;
    assert!(page.ends_with("\n2000\ta\n[lines 1-2000 of 2500: continue with offset=2001]"));
}

#[tokio::test]
async fn an_outline_too_long_for_the_page_gives_names_and_says_where_it_stops() {
    let project = Project::new();
    project.put(
        "many.rs",
        (0..4000).map(|n| format!("fn step_{n}(first: u8) {{}}\n")).collect::<String>(),
    );
    let page = project.ok(Read::new(), json!({"file_path": "many.rs"})).await;
    assert!(page.len() < 29_000);
    assert_has(&page, &["\n801-801 step_800\n", "more definitions, from line "]);
}

#[tokio::test]
async fn a_definition_longer_than_a_page_is_paged() {
    let project = Project::new();
    project.put("big.py", class(100) + "def after(): pass\n");
    let page = project.ok(Read::new(), json!({"file_path": "big.py", "definition": "Big"})).await;
    assert!(page.len() < 29_000 && page.contains("def step_99(") && !page.contains("after"));
    let input = json!({"file_path": "big.py", "definition": "Big", "offset": 2099});
    assert_eq!(numbers(&project.ok(Read::new(), input).await), [2099, 2100]);
}

#[tokio::test]
async fn a_definition_is_read_by_any_of_its_names() {
    let project = Project::new();
    project.put(
        "a.rs",
        "struct Cart;\n\nimpl Cart {\n    /// Sums.\n    fn total(&self) {}\n}\nfn subtotal() {}\n",
    );
    let read =
        |name: &str| project.call(Read::new(), json!({"file_path": "a.rs", "definition": name}));
    for name in ["total", "Cart.total", "Cart::total", "Cart#total", " total() ", "fn total(&self)"]
    {
        assert_eq!(
            read(name).await.unwrap(),
            "4\t    /// Sums.\n5\t    fn total(&self) {}",
            "{name}"
        );
    }
    assert_eq!(numbers(&read("Cart").await.unwrap()), [1, 3, 4, 5, 6]);
    assert_eq!(numbers(&read("").await.unwrap()).len(), 7);
    assert_has(
        &read("sum").await.unwrap_err(),
        &["`sum`", "4-5 fn total(&self)", "7-7 fn subtotal()"],
    );

    project.put("a.rb", "def total\nend\n");
    let input = json!({"file_path": "a.rb", "definition": "total"});
    assert_has(&project.err(Read::new(), input).await, &["language", "Grep"]);
}
