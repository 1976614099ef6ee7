//! The guard that points a copied function to its original.

use crate::support::{Turn, World, bash, say, write};

const SLUG: &str = "\
def slugify(title, limit=40):
    text = title.strip().lower()
    text = re.sub(r'[^a-z0-9]+', '-', text)
    if len(text) > limit:
        text = text[:limit]
    return text.strip('-')
";

fn renamed() -> String {
    SLUG.replace("slugify", "make_slug").replace("text", "s").replace("title", "name")
}

/// What each call's result says of copies.
fn told(calls: impl IntoIterator<Item = Turn>, flags: &[&str]) -> Vec<String> {
    let world = World::new(calls.into_iter().chain([say("Done.")]));
    world.put(".harness/settings.json", r#"{"guards": {"reuse": true}}"#);
    world.put("app/text.py", format!("import re\n\n{SLUG}"));
    assert_eq!(world.unchecked(&[&["-p", "Go"], flags].concat())["subtype"], "success");
    let request = world.requests().pop().unwrap();
    let results = request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
    let copies = |text: &str| text.lines().filter(|line| line.contains(" copies ")).collect();
    results.map(|result| copies(result["content"].as_str().unwrap())).collect()
}

#[test]
fn a_copy_is_pointed_to_its_original_once_whichever_tool_wrote_it() {
    let near = renamed().replace("    if", "    s = s.replace('_', '-')\n    if");
    let calls = [
        write("a.py", &renamed()),
        bash("sed -i s/40/50/ a.py"),
        bash("rm a.py"),
        bash(&format!("cat > b.py <<'END'\n{near}END")),
    ];
    assert_eq!(
        told(calls, &[]),
        [
            "- `make_slug` (a.py:1) copies `slugify` (app/text.py:3-8)",
            "",
            "",
            "- `make_slug` (b.py:1) nearly copies `slugify` (app/text.py:3-8)"
        ]
    );
}

#[test]
fn moves_renames_tests_and_other_work_are_no_copies() {
    let other = "def shorten(path, limit=40):\n    parts = path.split('/')\n    while len(parts) > limit:\n        parts.pop(1)\n    return '/'.join(parts[:limit])\n";
    let calls = [
        bash("mv app/text.py app/words.py"),
        bash("sed -i s/slugify/slug/ app/words.py"),
        write("a.py", other),
        write("test_a.py", &SLUG.replace("slugify", "test_slug")),
    ];
    assert_eq!(told(calls, &[]), [""; 4]);
}

#[test]
fn a_file_that_the_model_may_not_read_is_not_named() {
    assert_eq!(told([write("a.py", &renamed())], &["--disallowedTools", "Read(app/**)"]), [""]);
}
