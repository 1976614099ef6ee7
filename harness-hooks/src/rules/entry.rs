//! One entry of a list, into which people often write several rules.

/// The tools whose rules take a specifier.
const TOOLS_WITH_SPECIFIER: &str =
    "Bash Read Grep Glob Edit Write MultiEdit NotebookEdit WebFetch Agent Task Skill";

/// The parts of `Bash(rm *), Bash(mv *)`. Text that is one rule is the only part.
pub(super) fn parts(entry: &str) -> Vec<&str> {
    let separates = |c: char| c.is_whitespace() || ",;|&\"'".contains(c);
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, character) in entry.char_indices() {
        let end = at + character.len_utf8();
        match character {
            '(' => depth += 1,
            ')' if depth == 1 => {
                depth = 0;
                parts.push(&entry[std::mem::replace(&mut start, end)..end]);
            }
            ')' => depth = depth.saturating_sub(1),
            // The space in `Bash (rm *)` separates nothing.
            _ if depth == 0 && separates(character) && !entry[end..].starts_with('(') => {
                parts.push(&entry[std::mem::replace(&mut start, end)..at]);
            }
            _ => {}
        }
    }
    parts.push(&entry[start..]);
    parts.retain(|part| !matches!(*part, "" | "and" | "or"));
    // A command's own parentheses need not be balanced, as in `Bash(case a in a) b;; esac)`.
    let is_a_tool = |part: &&str| part.starts_with(char::is_uppercase) || part.starts_with("mcp__");
    let is_specified = |part: &&str| tool_of(part).is_some();
    if parts.iter().filter(|part| is_specified(part)).count() > 1
        || (parts.iter().any(is_specified) && parts.iter().all(is_a_tool))
    {
        return parts;
    }
    vec![entry]
}

/// The tool of `Tool(specifier)`, if it is one that takes a specifier.
pub(super) fn tool_of(rule: &str) -> Option<&str> {
    let tool = rule.split_once('(')?.0.trim();
    TOOLS_WITH_SPECIFIER.split(' ').any(|known| known.eq_ignore_ascii_case(tool)).then_some(tool)
}

/// What else a rule that restricts may mean: `Read(.env, *.pem)` is two, `Read("a b")` has no
/// quotes, and `Bash(command: rm *)` no label.
pub(super) fn other_readings(rule: &str) -> Vec<String> {
    let split = rule.trim().strip_suffix(')').and_then(|rule| rule.split_once('('));
    let (Some(tool), Some((_, whole))) = (tool_of(rule), split) else { return Vec::new() };
    let whole = whole.trim();
    let unlabelled = ["command:", "file_path:", "path:"].iter().find_map(|l| whole.strip_prefix(l));
    let specifier = unlabelled.filter(|rest| *rest != "*").unwrap_or(whole);
    let items: Vec<_> = match tool {
        // In a command, a comma lists only after a wildcard.
        "Bash" => specifier.split_inclusive("*,").map(|item| item.trim_end_matches(',')).collect(),
        _ if specifier.contains('{') => vec![specifier],
        _ => specifier.split([',', '|']).collect(),
    };
    let items = items.into_iter().map(|item| unquoted(item.trim()));
    let items = items.filter(|item| *item != whole && !matches!(*item, "" | "*"));
    items.map(|item| format!("{tool}({item})")).collect()
}

fn unquoted(text: &str) -> &str {
    let inside =
        |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|t| !t.contains(quote));
    ['"', '\'', '`'].into_iter().find_map(inside).unwrap_or(text)
}
