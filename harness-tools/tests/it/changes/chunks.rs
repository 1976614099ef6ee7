//! Where a patch's chunks go, and what they leave.

use harness_tools::ApplyPatch;
use proptest::prelude::*;
use serde_json::json;

use super::{patch, patch_text};
use crate::support::{Project, assert_has, seeded, utf16};

async fn updated(before: impl AsRef<[u8]>, chunks: &str) -> Result<Vec<u8>, String> {
    let project = Project::new();
    project.put("f", &before);
    let result =
        project.call(ApplyPatch::new(), patch(&format!("*** Update File: f\n{chunks}"))).await;
    assert!(result.is_ok() || project.bytes("f") == before.as_ref());
    result.map(|_| project.bytes("f"))
}

const TWICE: &str =
    "class A:\n    def run(self):\n        x()\nclass B:\n    def run(self):\n        x()\n";

#[tokio::test]
async fn a_chunk_is_found_as_the_format_says() {
    let in_b =
        "class A:\n    def run(self):\n        x()\nclass B:\n    def run(self):\n        y()\n";
    for (before, chunks, after) in [
        ("a\nb\nc\n", " a\n-b\n+B", "a\nB\nc\n"),
        ("a\nb\nc\n", "@@\n-a\n+A\n@@\n-c", "A\nb\n"),
        ("a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C", "A\nb\nC\n"),
        ("a\n\nb\n", "@@\n a\n\n-b\n+B\n\n", "a\n\nB\n"),
        ("x\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n2\n"),
        ("x\nx\n", "@@\n-x\n+2\n*** End of File", "x\n2\n"),
        ("x\nm\nx\n", "@@\n m\n@@\n-x\n+2", "x\nm\n2\n"),
        ("a\nb\n", "@@\n+c", "a\nb\nc\n"),
        ("a\nb\n", "@@ a\n+c", "a\nc\nb\n"),
        ("", "@@\n+c", "c\n"),
        ("a\n", "@@\n-a", ""),
        ("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c", "a\nc\n"),
        (TWICE, "@@ class B:\n-        x()\n+        y()", in_b),
        (TWICE, "@@ class B\n@@ def run\n-        x()\n+        y()", in_b),
        (TWICE, "@@ class B:\n class B:\n     def run(self):\n-        x()\n+        y()", in_b),
        (
            "def f():\n  a\n  b\n",
            "@@ def f():\n-  a\n+  A\n@@ def f():\n-  b\n+  B",
            "def f():\n  A\n  B\n",
        ),
        // Exactly first, and then more loosely. What is kept stays as the file has it.
        ("a \na\n", "-a\n+b", "a \nb\n"),
        ("a  \nb\t\n", " a\n-b\n+c", "a  \nc\n"),
        ("\tif x:\n\t\ta\n", " if x:\n-    a\n+    b", "\tif x:\n\t\tb\n"),
        ("    a\n    b\n", "    a\n-    b\n+    c", "    a\n    c\n"),
        (
            "\u{201c}a\u{201d} \u{2013} b\nc\n",
            " \"a\" - b\n-c\n+d",
            "\u{201c}a\u{201d} \u{2013} b\nd\n",
        ),
        (
            "*** End Patch\na\n",
            " *** End Patch\n-a\n+*** Add File: b",
            "*** End Patch\n*** Add File: b\n",
        ),
        // The file's endings stay.
        ("a\r\nb\r\n", " a\n+c\n b", "a\r\nc\r\nb\r\n"),
        ("a\r\nb\nc\r\n", "-a\n+A\n b\n-c\n+C", "A\r\nb\nC\r\n"),
        ("a\rb\r", "-b\n+c", "a\rc\r"),
        ("a\nb", "-b\n+c", "a\nc"),
        ("a\nb", "-b", "a"),
        ("a\nb", "+c", "a\nb\nc"),
        ("\u{feff}a\n", "-a\n+b", "\u{feff}b\n"),
    ] {
        let got = updated(before, chunks).await.map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(got.as_deref(), Ok(after), "{chunks:?} on {before:?}");
    }
}

#[tokio::test]
async fn encodings_are_kept() {
    let wide = |text| utf16(text, u16::to_le_bytes);
    assert_eq!(updated(wide("é\r\nb\r\n"), " é\n-b\n+ü").await, Ok(wide("é\r\nü\r\n")));
    let latin = b"caf\xe9 cr\xe8me br\xfbl\xe9e\nb\n";
    assert_eq!(updated(latin, "-b\n+é").await.unwrap(), b"caf\xe9 cr\xe8me br\xfbl\xe9e\n\xe9\n");
    assert_has(&updated(latin, "-b\n+語").await.unwrap_err(), &["cannot hold"]);
    assert_has(&updated(b"\0\x01", "+a").await.unwrap_err(), &["not text"]);
}

#[tokio::test]
async fn a_chunk_that_fits_nowhere_or_twice_is_refused() {
    for (before, chunks, said) in [
        ("let total = 1;\n", "-let totals = 1;\n+x", "1\tlet total = 1;"),
        ("x\ny\nx\n", "-x\n+z", "at line 1 and at line 3"),
        (TWICE, "@@ def run(self):\n-        x()\n+        y()", "at line 3 and at line 6"),
        (TWICE, "@@ def run(self):\n+        y()", "at line 3 and at line 6"),
        (TWICE, "@@ class C:\n-        x()", "class C:"),
        ("a\nb\n", "@@\n-b\n+B\n@@\n-a\n+A", "chunk 2 fits at line 1"),
        ("a\nb\n", "-a\n*** End of File", "chunk 1"),
        ("a\n", "@@\n a", "changes no line"),
        ("a\n", "@@\n-a\nb", "line 5"),
    ] {
        assert_has(&updated(before, chunks).await.unwrap_err(), &[said]);
    }
}

#[tokio::test]
async fn what_stands_around_a_patch_does_not_matter_but_its_markers_do() {
    let text = patch_text("*** Add File: a\n+x\n\n+y\n");
    for sent in [
        text.replace('\n', "\r\n"),
        format!("\u{feff}\n  {text} \n\n"),
        format!("```diff\n{text}\n```"),
        format!("apply_patch <<'EOF'\n{text}\nEOF\n"),
    ] {
        let project = Project::new();
        project.ok(ApplyPatch::new(), json!({"input": sent})).await;
        assert_eq!(project.text("a"), "x\n\ny\n");
    }
    for (sent, said) in [
        (text.replace("*** End Patch", ""), "last line"),
        (format!("{text}\n{text}"), "line 7"),
        ("--- a\n+++ a\n".into(), "first line"),
        (patch_text(""), "empty"),
        (patch_text("*** Add File: a\nx"), "starts with `+`"),
        (patch_text("*** Add File:"), "line 2"),
    ] {
        assert_has(&Project::new().err(ApplyPatch::new(), json!({"input": sent})).await, &[said]);
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Few different lines make chunks that fit in many places.
    #[test]
    fn a_diff_is_applied_exactly_or_refused_as_ambiguous(
        before in prop::collection::vec("[abc]|  a|", 1..12),
        after in prop::collection::vec("[abcd]|  a|", 1..12),
        ending in "\n|\r\n",
        context in 1..4usize,
    ) {
        let [before, after] = [before, after].map(|lines| lines.join("\n") + "\n");
        prop_assume!(before != after);
        let diff = similar::TextDiff::from_lines(&before, &after);
        let diff = diff.unified_diff().context_radius(context).to_string();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        match runtime.block_on(updated(before.replace('\n', &ending), diff.strip_suffix('\n').unwrap())) {
            Ok(got) => prop_assert_eq!(String::from_utf8(got).unwrap(), after.replace('\n', &ending), "{}", diff),
            Err(error) => prop_assert!(error.contains("and at line"), "{}\n{}", error, diff),
        }
    }
}
