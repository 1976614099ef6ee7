//! Cursors, and each family's prompt.

use harness_complete::{Cursor, Family, Prompt};

use crate::support::{Project, cursor};

#[test]
fn each_family_has_its_markers_and_its_place_for_other_files() {
    let mut with_file = Prompt::around(&cursor("a.py", "P‸S"));
    let alone = with_file.clone();
    with_file.add_snippet("b.py", "B");
    with_file.project = "shop".into();
    let (qwen, starcoder) =
        ("<|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>", "<fim_prefix>P<fim_suffix>S<fim_middle>");
    let commented = |it: &str| it.replacen("P<", "# Path: b.py\n# B\n#\n# Path: a.py\nP<", 1);
    let deepseek = "<｜fim▁begin｜>P<｜fim▁hole｜>S<｜fim▁end｜>";
    for (model, bare, full) in [
        (
            "Qwen2.5-Coder-7B",
            qwen,
            format!("<|repo_name|>shop\n<|file_sep|>b.py\nB\n<|file_sep|>a.py\n{qwen}"),
        ),
        ("codegemma:2b", qwen, format!("b.py\nB\n<|file_separator|>a.py\n{qwen}")),
        ("starcoder2:3b", starcoder, format!("<file_sep>b.py\nB\n<file_sep>a.py\n{starcoder}")),
        ("CodeQwen1.5-7B", starcoder, commented(starcoder)),
        ("stable-code-3b", starcoder, commented(starcoder)),
        ("deepseek-coder", deepseek, commented(deepseek)),
        (
            "Code-Llama-7b",
            "<PRE> P <SUF>S <MID>",
            "<PRE> # Path: b.py\n# B\n#\n# Path: a.py\nP <SUF>S <MID>".into(),
        ),
        (
            "codestral-latest",
            "[SUFFIX]S[PREFIX]P",
            "[SUFFIX]S[PREFIX]+++++ b.py\nB\n\n+++++ a.py\nP".into(),
        ),
    ] {
        let family = Family::of_model(model).unwrap();
        assert_eq!((&*family.render(&alone), family.render(&with_file)), (bare, full), "{model}");
    }
    assert!(Family::of_model("gpt-5").is_none());
}

#[test]
fn a_marker_or_a_slot_in_the_source_stays_text() {
    for name in
        ["qwen", "codegemma", "starcoder", "starcoder2", "deepseek", "codellama", "codestral"]
    {
        let family = Family::named(name).unwrap();
        let render = |text: &str| {
            let mut prompt = Prompt::around(&Cursor::new(format!("{text}.py"), text, text));
            prompt.add_snippet(text, text);
            family.render(&prompt)
        };
        let text = family.stop().concat() + "{suffix}{text}";
        let (marked, plain) = (render(&text), render("X_X"));
        for marker in family.stop() {
            assert_eq!(marked.matches(marker).count(), plain.matches(marker).count(), "{marker}");
        }
        assert_eq!(marked.replace('\u{200b}', ""), plain.replace("X_X", &text));
    }
}

#[test]
fn a_family_can_be_given_as_data() {
    let json = r#"{"prompt": "{files}<s>{suffix}<p>{prefix}", "stop": ["<s>", "<p>"]}"#;
    let prompt = Prompt::around(&cursor("a.py", "P‸S"));
    assert_eq!(Family::from_json(json).unwrap().render(&prompt), "<s>S<p>P");
    let refusal = |json: &str| Family::from_json(json).unwrap_err().to_string();
    assert!(refusal(&json.replace("{prefix}", "")).contains("{prefix}"));
    assert!(refusal(&json.replace("stop", "stops")).contains("stops"));
    assert!(Family::named("gwen").unwrap_err().to_string().contains("qwen"));
}

#[test]
fn typing_in_a_long_file_leaves_the_start_of_the_prompt_alone() {
    let others = [
        ("tax.py", "def add_tax(price):\n    pass\n"),
        ("ship.py", "def ship(order):\n    pass\n"),
    ];
    let index = Project::new(&others).index();
    let above: String =
        (0..900).map(|number| format!("price_{number} = add_tax({number})\n")).collect();
    let typed = "total = ship(order) + größe";
    let prompt = |end| {
        index
            .prompt(&Cursor::new("cart.py", &format!("{above}{}", &typed[..end]), "\n"), 60)
            .unwrap()
    };
    let first = prompt(0);
    assert!(first.prefix.starts_with("price_") && (4_000..=6_000).contains(&first.prefix.len()));
    assert!(!first.snippets.is_empty());
    for (end, _) in typed.char_indices() {
        let next = prompt(end);
        assert_eq!(
            (next.prefix, &next.snippets),
            (first.prefix.clone() + &typed[..end], &first.snippets)
        );
    }
}

#[test]
fn a_position_counts_characters_however_the_file_is_saved() {
    for text in ["a\né😀b\n", "\u{feff}a\r\né😀b\r\n", "a\ré😀b\r"] {
        let prompt = Prompt::around(&Cursor::at("a.py", text, 2, 3).unwrap());
        assert_eq!((&*prompt.prefix, &*prompt.suffix), ("a\né😀", "b\n"));
        assert!(Cursor::at("a.py", text, 3, 1).is_ok());
        for (line, column, words) in
            [(0, 1, "no line 0"), (4, 1, "1 to 3"), (2, 5, "1 to 4"), (1, 0, "no column 0")]
        {
            assert!(
                Cursor::at("a.py", text, line, column).unwrap_err().to_string().contains(words)
            );
        }
    }
}
