//! Which hunks are worth a model. In doubt, a hunk is kept.

use crate::diff::Hunk;

const SLASH_COMMENTS: &[&str] = &[
    "rs", "go", "java", "kt", "cs", "c", "h", "cc", "cpp", "hpp", "js", "jsx", "ts", "tsx", "php",
];
const HASH_COMMENTS: &[&str] = &["py", "rb", "sh", "toml", "yaml", "yml"];
const IMPORTS: &[&str] = &["import ", "use ", "#include", "extern crate "];

/// Leaves out pure deletions, and hunks that change only blank lines, comments or imports.
pub fn is_worth_a_model(hunk: &Hunk) -> bool {
    let extension = hunk.file.rsplit('.').next().unwrap_or_default();
    let has_code = |lines: &[String]| {
        let mut until = None;
        lines.iter().any(|line| is_code(line.trim(), extension, &mut until)) || until == Some("*/")
    };
    // Code that gives way to a comment has been switched off, which is a change like any other.
    !hunk.added.is_empty() && (has_code(&hunk.added) || has_code(&hunk.removed))
}

/// `until` is what ends the comment or import that an earlier line began.
fn is_code(line: &str, extension: &str, until: &mut Option<&str>) -> bool {
    let (slashes, hashes) =
        (SLASH_COMMENTS.contains(&extension), HASH_COMMENTS.contains(&extension));
    let is_import = (slashes || extension == "py")
        && (IMPORTS.iter().any(|start| line.starts_with(start))
            || line.starts_with("from ") && line.contains(" import "));
    if until.is_none() {
        *until = match line.chars().last() {
            _ if slashes && line.starts_with("/*") => Some("*/"),
            Some('{') if is_import => Some("}"),
            Some('(') if is_import => Some(")"),
            _ => None,
        };
    }
    if let Some(end) = *until {
        let Some((_, rest)) = line.split_once(end) else { return false };
        *until = None;
        return end == "*/" && is_code(rest.trim(), extension, until);
    }
    let is_comment = slashes && line.starts_with("//") || hashes && line.starts_with('#');
    !(line.is_empty() || is_comment || is_import && !line.trim_end_matches(';').contains(';'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_hunks_that_change_code_are_kept() {
        for (file, removed, added, is_kept) in [
            ("a.rs", "", " \n\t", false),
            ("a.rs", "// old", "/// new\n/* and\n more */", false),
            ("a.py", "import os", "from a import (\n b,\n)\n# why", false),
            ("a.rs", "", "use a::{\n b,\n};", false),
            ("a.rs", "check();", "", false),
            ("a.rs", "check();", "// check();", true),
            ("a.rs", "", "/* why */ run();", true),
            ("a.rs", "", "/* all below is now a comment", true),
            ("a.rs", "", "#[ignore]", true),
            ("a.rs", "", "*total = 0;", true),
            ("a.py", "", "import os; os.abort()", true),
            ("notes.txt", "", "use less memory", true),
        ] {
            let lines = |text: &str| text.lines().map(String::from).collect();
            let (file, function) = (file.into(), String::new());
            let hunk =
                Hunk { file, lines: 0..0, added: lines(added), removed: lines(removed), function };
            assert_eq!(is_worth_a_model(&hunk), is_kept, "{hunk:?}");
        }
    }
}
