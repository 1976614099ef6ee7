//! Paths and names in documents that no longer exist.

use harness_review::sweep::Kind::StaleDoc;

use super::Folder;

fn stale(document: &str, text: &str) -> Vec<String> {
    let folder = Folder::with(&[
        ("src/shop/cart.py", "class Cart:\n    def add_item(self): pass\n"),
        ("docs/a page.md", ""),
        (".gitignore", "/src/local.py\n"),
        (document, text),
    ]);
    folder.named(StaleDoc)
}

#[test]
fn paths_links_and_names_that_do_not_exist_are_found() {
    let text = "Prices are in `src/shop/price.py` and `src/rates/`. See [this](docs/gone.md#top).\n\n\
        Call `Cart.drop_item`, `cart.clear()` or `sum_prices()`.\n";
    assert_eq!(
        stale("README.md", text),
        [
            "src/shop/price.py",
            "src/rates/",
            "docs/gone.md",
            "Cart.drop_item",
            "cart.clear()",
            "sum_prices()"
        ]
    );
    assert_eq!(stale("a.md", "Create a cart. `src/tax.py` creates your bill."), ["src/tax.py"]);
    assert_eq!(stale("docs/a.rst", "Prices are in ``src/price.py``.\n"), ["src/price.py"]);
}

#[test]
fn an_instruction_file_is_held_to_bare_names_too() {
    let text = "Start in `price.py`, at `sum_prices`.\n";
    assert_eq!(stale("AGENTS.md", text), ["price.py", "sum_prices"]);
    assert_eq!(stale("README.md", text), [""; 0]);
}

#[test]
fn what_exists_or_is_not_the_projects_own_is_left_alone() {
    for text in [
        "`src/shop/cart.py:12`, `shop/cart.py`, `./src/shop/`, `Cart.add_item()`, [a](docs/a%20page.md)",
        "`os.path.join_all`, `text/html`, `origin/main`, `/etc/shop.py`, `lib/other.py`",
        "[a](https://example.com/a.md) [b](#top) [c](/site/a.md) [d](../../issues) [e](page.html)",
        "`src/local.py`, `src/<name>.py`, `src/*.py`, `src/my_module.py`, `src/path/to/it.py`",
        "Create `src/tax.py`.",
        "We removed `sum_prices()`.",
        "```\nsrc/tax.py\ndef tax_of(): pass\n```\nThen `tax_of()` runs.",
    ] {
        assert_eq!(stale("README.md", text), [""; 0], "{text}");
    }
    assert_eq!(stale("CHANGELOG.md", "`src/tax.py`"), [""; 0]);
}

#[test]
fn a_finding_has_its_line_however_the_document_was_saved() {
    let folder = Folder::with(&[
        ("src/a.py", ""),
        ("README.md", "\u{feff}# A\r\n\r\nIt is\r\nin `src/b.py`"),
    ]);
    assert_eq!(folder.found(StaleDoc), ["README.md:4-4"]);
}
