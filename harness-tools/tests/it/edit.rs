//! Edit, on files however they were saved.

use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use harness_tools::{Edit, Read};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{Project, assert_has, seeded, utf16};

/// The file afterwards, and what the model was told. A failed edit must change nothing.
async fn edit(file: impl AsRef<[u8]>, old: &str, new: &str) -> Result<(Vec<u8>, String), String> {
    let project = Project::new();
    project.put("f", &file);
    let result = project
        .call(Edit::new(), json!({"file_path": "f", "old_string": old, "new_string": new}))
        .await;
    assert!(result.is_ok() || project.bytes("f") == file.as_ref());
    result.map(|message| (project.bytes("f"), message))
}

async fn edited(file: &str, old: &str, new: &str) -> String {
    String::from_utf8(edit(file, old, new).await.unwrap().0).unwrap()
}

#[tokio::test]
async fn line_endings_stay_and_new_lines_take_their_neighbours() {
    for (file, old, new, expected) in [
        ("a\nb\r\nc\r\nd\n", "b\nc", "x\ny\nz", "a\nx\r\ny\r\nz\r\nd\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc\n", "A\nB\nC\n", "A\r\nB\nC\r\n"),
        ("a\rb\rc\r", "a\nb", "a\nx\nb", "a\rx\rb\rc\r"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\nc", "\nb", "", "a\r\nc"),
        ("a\nb", "a", "x\r\ny", "x\ny\nb"),
        ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
        ("\u{feff}a\n", "a", "b", "\u{feff}b\n"),
    ] {
        assert_eq!(edited(file, old, new).await, expected, "{file:?}");
    }
}

#[tokio::test]
async fn legacy_encodings_keep_their_bytes_and_take_their_own_characters() {
    for (encoding, prose, word) in [
        (WINDOWS_1252, "Le café coûte très cher à Noël, déjà “élevé”", "été"),
        (WINDOWS_1251, "Это простой текст на русском языке", "слово"),
        (GBK, "这是一个简单的中文测试文件，用来检查编码", "你好"),
        (BIG5, "這是一個簡單的中文測試檔案，用來檢查編碼是否成功", "你好"),
        (SHIFT_JIS, "これは日本語の表示を確認するソフトです", "能力"),
        (EUC_KR, "이것은 한국어로 작성된 간단한 문서입니다", "안녕"),
    ] {
        let file = |value: &str| {
            encoding.encode(&format!("# {prose}\r\nname = {value}\r\n# {prose}")).0.into_owned()
        };
        assert_eq!(edit(file("old"), "old", "new").await.unwrap().0, file("new"));
        assert_eq!(edit(file("old"), "old", word).await.unwrap().0, file(word));
        assert_eq!(edit(file(word), &format!("= {word}"), "= x").await.unwrap().0, file("x"));
        assert_has(&edit(file("old"), "old", "🦀").await.unwrap_err(), &[encoding.name(), "🦀"]);
    }
}

#[tokio::test]
async fn a_trail_byte_is_not_the_ascii_that_it_looks_like() {
    let file = |tail: &str| {
        SHIFT_JIS.encode(&format!("これは日本語の表示を確認するソフトです {tail}")).0.into_owned()
    };
    assert_eq!(file("").iter().filter(|&&byte| byte == b'\\').count(), 2);
    assert_eq!(edit(file("\\"), "\\", "/").await.unwrap().0, file("/"));
    // The encoder would write a backslash for it.
    assert_has(&edit(file("x"), "x", "¥").await.unwrap_err(), &["cannot hold"]);
}

#[tokio::test]
async fn utf16_stays_utf16() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let (bytes, _) = edit(utf16("a🦀\r\nb\r\n", order), "b", "é\n🦀").await.unwrap();
        assert_eq!(bytes, utf16("a🦀\r\né\r\n🦀\r\n", order));
    }
}

#[tokio::test]
async fn stray_bytes_in_utf8_survive() {
    let file = |word: &str| {
        ["naïve café résumé ".as_bytes(), b"\xff\xe2", word.as_bytes(), b"\xfe\n"].concat()
    };
    assert_eq!(edit(file("old"), "old", "é").await.unwrap().0, file("é"));
    assert_eq!(
        edit(file("old"), "\u{fffd}old\u{fffd}", "\u{fffd}new\u{fffd}").await.unwrap().0,
        file("new")
    );
}

#[tokio::test]
async fn other_indentation_is_applied_in_the_files_own() {
    let tabs = "fn a() {\n\tif x {\n\t\ty();\n\t}\n}\n";
    let nested = "fn a() {\n\tif x {\n\t\tif z {\n\t\t\ty();\n\t\t}\n\t}\n}\n";
    for (file, old, new, expected) in [
        (
            tabs,
            "    if x {\n        y();",
            "    if x {\n        if z {\n            y();\n        }",
            nested,
        ),
        (tabs, "  if x {\n    y();", "  if x {\n    if z {\n      y();\n    }", nested),
        (
            tabs,
            "\t\tif x {\n\t\t\ty();\n",
            "\t\tif x {\n\t\t\tif z {\n\t\t\t\ty();\n\t\t\t}\n",
            nested,
        ),
        (tabs, "        y();", "        if z {\n            y();\n        }", nested),
        (
            "a:\r\n  b: 1  \r\n  c: 2\r\n",
            "\tb: 1\n\tc: 2",
            "\tb: 1\n\tc:\n\t\td: 2",
            "a:\r\n  b: 1  \r\n  c:\r\n    d: 2\r\n",
        ),
        (
            "if a:\n\tif b:\n\t\tc\n",
            "        c",
            "        c\n    d",
            "if a:\n\tif b:\n\t\tc\n\td\n",
        ),
    ] {
        let (bytes, message) = edit(file, old, new).await.unwrap();
        assert_eq!(String::from_utf8(bytes).unwrap(), expected, "{old:?}");
        assert_has(&message, &["file's own indentation"]);
    }
}

#[tokio::test]
async fn doubtful_edits_are_refused_with_the_lines_to_look_at() {
    let near =
        edit("a\nb\nc\n\tlet total = price * 2;\nd\ne\n", "let total = price * 3;", "x").await;
    assert_has(&near.unwrap_err(), &["not in the file", "4\t\tlet total = price * 2;"]);
    assert_has(&edit("x\ny\nx\n", "x", "z").await.unwrap_err(), &["lines 1, 3", "replace_all"]);
    assert_has(&edit("aaa", "aa", "b").await.unwrap_err(), &["more than once"]);
    assert_has(&edit("\tx\n\t\tx\n", "    x", "    y").await.unwrap_err(), &["lines 1, 2"]);
    let flattened =
        edit("\tif ready:\n\t\tgo()\n", "  if ready:\n  go()", "  if ready:\n  stop()").await;
    assert_has(&flattened.unwrap_err(), &["nearest"]);
    assert_has(&edit("x", "", "y").await.unwrap_err(), &["empty"]);
    assert_has(&edit("x", "x", "x").await.unwrap_err(), &["same"]);
    assert_has(&edit(b"x\0\x01", "x", "y").await.unwrap_err(), &["not text"]);
}

#[tokio::test]
async fn replace_all_changes_every_place_and_empty_text_creates_a_file() {
    let project = Project::new();
    project.put("f", "x x\r\nx\n");
    let message = project.ok(Edit::new(), json!({"file_path": "f", "old_string": "x", "new_string": "$0\ny", "replace_all": true})).await;
    assert_has(&message, &["3 places"]);
    assert_eq!(project.text("f"), "$0\r\ny $0\r\ny\r\n$0\ny\n");
    project
        .ok(Edit::new(), json!({"file_path": "new/g", "old_string": "", "new_string": "hi"}))
        .await;
    assert_eq!(project.text("new/g"), "hi");
}

#[tokio::test]
async fn a_huge_file_is_refused_but_can_be_read() {
    let project = Project::new();
    project.put("f", "line\n".repeat(300_000));
    std::fs::File::options().write(true).open(project.path("f")).unwrap().set_len(5 << 30).unwrap();
    let error = project
        .err(Edit::new(), json!({"file_path": "f", "old_string": "a", "new_string": "b"}))
        .await;
    assert_has(&error, &["64 MiB"]);
    let page =
        project.ok(Read::new(), json!({"file_path": "f", "offset": 299_999, "limit": 1})).await;
    assert_eq!(
        page,
        "299999\tline\n[lines 299999-299999 of a file too large to count: continue with offset=300000]"
    );
}

#[test]
fn an_edit_changes_the_named_text_and_no_byte_around_it() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (text, new) = ("([aé🦀 \t]|\n|\r\n){0,12}", "[aé🦀 \t\n<>]{0,12}");
    proptest!(seeded(), |(before in text, inside in text, after in text, new in new, wide: bool)| {
        let encode = |text: &str| if wide { utf16(text, u16::to_le_bytes) } else { text.into() };
        let old = format!("<{}>", inside.replace("\r\n", "\n"));
        prop_assume!(old != new);
        let (bytes, _) = runtime.block_on(edit(encode(&format!("{before}<{inside}>{after}")), &old, &new)).unwrap();
        let result = encoding_rs::UTF_8.decode(&bytes).0;
        prop_assert_eq!(&encode(&result), &bytes);
        let middle = result.strip_prefix(&before).and_then(|rest| rest.strip_suffix(&after));
        prop_assert_eq!(middle.map(|middle| middle.replace("\r\n", "\n")), Some(new));
    });
}

#[test]
fn no_text_makes_an_edit_panic() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let bytes = prop::collection::vec(
        prop::sample::select(b"ab \t\r\n\xff\xfe\xc3\xa9\x81\x30".to_vec()),
        0..24,
    );
    let text = "[ab \t\r\né\u{fffd}]{0,4}";
    proptest!(seeded(), |(file in bytes, old in text, new in text)| {
        let result = runtime.block_on(edit(&file, &old, &new));
        prop_assert!(!result.is_err_and(|error| error.contains("panic")));
    });
}
