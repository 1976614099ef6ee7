//! Where an answer is cut.

use harness_complete::{Cursor, Filler};
use harness_providers::model;
use serde_json::json;

use crate::support::{Project, chat, cursor, server};

async fn trimmed(path: &str, text: &str, answer: &str, reason: &str) -> String {
    let (url, _) = server(200, json!({"response": answer, "done_reason": reason})).await;
    let (project, filler) =
        (Project::new(&[]), Filler::new(model("ollama/own").base_url(url)).unwrap());
    project.completer(filler).complete(&cursor(path, text)).await.unwrap().text
}

async fn check(cases: &[(&str, &str, &str, &str)]) {
    for (path, text, answer, kept) in cases {
        assert_eq!(trimmed(path, text, answer, "stop").await, *kept, "{text:?} and {answer:?}");
    }
}

#[tokio::test]
async fn an_answer_ends_with_its_scope() {
    check(&[
        ("a.rs", "fn a() {\n    ‸\n}\n", "b();\n    c()\n}\n\nfn d() {}", "b();\n    c()"),
        ("a.rs", "fn a() {\n    ‸\n", "b()\n}\n\nfn d() {}", "b()\n}"),
        (
            "a.rs",
            "fn a<'a>(x: &'a str) {\n    ‸\n}\n",
            "b(\"}\", '}'); // }\n}",
            "b(\"}\", '}'); // }",
        ),
        (
            "a.py",
            "def a():\n    ‸\n",
            "if b:\n        c()\n\n    d()\n\ndef e():\n    pass",
            "if b:\n        c()\n\n    d()",
        ),
        (
            "a.py",
            "class A:\n    def b(self):‸\n",
            "\n        return 1\n\n    def c(self):\n        pass",
            "\n        return 1",
        ),
        (
            "a.py",
            "def a():\n    ‸\n",
            "b = \"\"\"\ntext\n\"\"\"\n    return b\nc = 1",
            "b = \"\"\"\ntext\n\"\"\"\n    return b",
        ),
        ("a.py", "def a():\n‸", "    return 1\nb = 2", "    return 1"),
        ("a.go", "func a() {\n\tif b {\n\t\tc()\n\t‸\n\t\td()\n\t}\n}\n", "} else {", "} else {"),
        ("a.js", "run(‸)\n", "a, b(c))\nnext()", "a, b(c)"),
        ("a.js", "run(‸\n", "a, b(c));", "a, b(c));"),
        ("a.js", "run(() => {‸})\n", "\n  a()\n})", "\n  a()"),
        ("a.js", "run(‸, last)\n", "first\nmore", "first"),
    ])
    .await;
}

#[tokio::test]
async fn what_repeats_the_suffix_is_dropped() {
    check(&[
        ("a.py", "‸\nb = 2\nc = 3\n", "a = 1\nb = 2\nc = 3\nd = 4", "a = 1"),
        ("a.py", "‸\nb = 2\n", "b = 2", ""),
        ("a.py", "‸\nb = 2\nc = 3\n", "b = 2\nd = 4", "b = 2\nd = 4"),
        ("a.js", "let a = ‸;\n", "b();", "b()"),
        ("a.js", "say(\"‸\")\n", "hello\")", "hello"),
        ("a.js", "run(‸)\n", "b()", "b()"),
        ("a.js", "run(‸, last)\n", "first, last)", "first"),
        (
            "a.rs",
            "fn a() {\n    ‸\n}\n",
            "if b {\n        c()\n    }",
            "if b {\n        c()\n    }",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_loop_is_cut_after_its_first_round() {
    check(&[
        ("a.py", "‸", "a()\nb()\nb()\nb()\nb()", "a()\nb()"),
        ("a.py", "‸", "a()\nb()\na()\nb()\na()", "a()\nb()"),
        ("a.py", "‸", "step()\nstep()", "step()\nstep()"),
        ("a.py", "a = ‸", &"é + ".repeat(60), "é +"),
        ("a.py", "a = ‸", "[0, 0, 0, 0, 0, 0]", "[0, 0, 0, 0, 0, 0]"),
    ])
    .await;
}

#[tokio::test]
async fn a_half_line_goes_and_the_files_endings_stay() {
    assert_eq!(trimmed("a.py", "a()\r\n‸\r\n", "b()\nc()\nd(", "length").await, "b()\r\nc()");
}

#[tokio::test]
async fn any_answer_in_any_place_gives_a_part_of_itself() {
    let pieces = [
        "(", ")", "{", "}", "\"", "'", "`", "\\", "/*", "//", "#", "\n", " ", "é", "a", "\"\"\"",
        "\r\n",
    ];
    let (project, mut random) = (Project::new(&[]), fastrand::Rng::with_seed(1));
    let index = project.index();
    for _ in 0..300 {
        let mut text =
            || (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap()).collect::<String>();
        let (before, answer, after) = (text(), text(), text());
        let place = Cursor::new(random.choice(["a.rs", "a.py", "a.js"]).unwrap(), &before, &after);
        let reply_text = format!("<completion>{answer}</completion>");
        let completer = harness_complete::Completer::new(index.clone())
            .filler(chat(move |_| reply_text.clone()).0);
        let kept = completer.complete(&place).await.unwrap().text;
        assert!(
            answer.replace('\r', "").contains(&kept.replace('\r', "")),
            "{answer:?} gave {kept:?}"
        );
    }
}
