//! Markdown, the todo list, a command's last lines and the evidence.

use serde_json::json;

use super::{BYPASS, Terminal, assert_shows, talk};
use crate::support::{Turn, World, bash, call, say};

const REPLY: &str = "# The *plan*\r\n\r\n\r\nSee [the docs](https://example.com/a) and `a*b*c`, \
    Vec<T> in __init__.py or src/*/*.rs.\n\n- one\n  - **two**\n10. ten\n> quoted\n\n---\n\
    | Name | 数量 |\n|---|--:|\n| `a|b` | 1 |\n| 苹果 | 22 |\n\n````md\n```\n\t# **raw**\n````\n\n";

#[test]
fn markdown_is_rendered_the_same_however_it_arrives() {
    let pieces = REPLY.chars().map(String::from).chain(["The end".into()]).collect();
    let world = World::new([say(&format!("{REPLY}The end")), Turn::Stall(pieces)]);
    let expected = format!(
        "\nThe plan\n\nSee the docs (https://example.com/a) and `a*b*c`, Vec<T> in __init__.py or \
         src/*/*.rs.\n\n• one\n  • two\n10. ten\n│ quoted\n\n{}\nName   数量\n─────  ────\n`a|b`  1\n\
         苹果   22\n\n─── md\n```\n\t# **raw**\n───\n\nThe end",
        "─".repeat(40)
    );
    let mut terminal = talk(&world, &[]);
    assert_shows(&terminal.say("Whole"), &[&expected]);
    terminal.press("In pieces\r");
    assert_shows(&terminal.until("The end"), &[&expected]);
}

#[test]
fn with_colour_marks_become_styles_and_no_reference_becomes_a_control_sequence() {
    let world =
        World::new([say("**bold** `code` &#27;]0;title&#7; [x](&#27;c) &#155;2J\n|&#27;c|\n|-|")]);
    let mut command = world.command(&[]);
    command.env("TERM", "xterm");
    let mut terminal = Terminal::spawn(command);
    terminal.ready();
    assert_shows(&terminal.say("Go"), &[r"bold code \u001b]0;title\u0007 x (\u001bc)"]);
    let raw = terminal.raw();
    assert!(raw.contains("\x1b[1mbold\x1b[0m \x1b[36mcode\x1b[0m"), "{raw:?}");
    assert!(!raw.contains(['\u{7}', '\u{9b}']) && !raw.contains("\x1b]") && !raw.contains("\x1bc"));
}

#[test]
fn in_a_narrow_window_rows_hang_and_a_table_becomes_records() {
    let text = "- 这是一个很长的句子没有空格，但是必须换行\n\n| File | What changed |\n|-|-|\n\
                | cart.py | the total is rounded |\n| b.py | no |";
    let world = World::new([say(text)]);
    let mut terminal = talk(&world, &[]);
    terminal.resize(24);
    let rows = "• 这是一个很长的句子没\n  有空格，但是必须换行\n\nFile: cart.py\nWhat changed: the\n  \
                total is rounded\n\nFile: b.py\n";
    assert_shows(&terminal.say("Go"), &[rows]);
}

#[test]
fn a_long_paragraph_is_shown_before_it_ends_and_nothing_twice() {
    let words: Vec<_> = (0..60).map(|n| format!("word{n} ")).collect();
    let world = World::new([Turn::Stall(words.clone())]);
    let mut terminal = talk(&world, &[]);
    terminal.press("Go\r");
    let early = terminal.until("word59");
    assert_shows(&early, &["\nword0 word1 "]);
    terminal.press("\x1b");
    terminal.ready();
    let all = super::pty::rendered(&terminal.raw()).replace('\n', " ");
    assert_shows(&all, &[&format!("Go  {} Stopped.", words.concat())]);
}

#[test]
fn the_todo_list_is_a_list_and_a_command_shows_its_last_lines() {
    let todo = |content: &str, status: &str| json!({"content": content, "status": status});
    let todos = [todo("Read", "completed"), todo("Edit", "in_progress"), todo("Test", "pending")];
    let world = World::new([call("TodoWrite", json!({"todos": todos})), bash("true")]);
    world.then([bash("seq 9; echo '  indented'"), say("Done.")]);
    let lines = "✓ TodoWrite 1 of 3 done\n  [x] Read\n  [>] Edit\n  [ ] Test\n✓ Bash true\n\
                 ✓ Bash seq 9; echo ' indented'\n  ┆ …\n  ┆ 6\n  ┆ 7\n  ┆ 8\n  ┆ 9\n  ┆   indented\n\n";
    assert_shows(&talk(&world, &BYPASS).say("Go"), &[lines]);
}

#[test]
fn a_run_ends_with_its_evidence() {
    let module = |body: &str| format!("import unittest\nclass T(unittest.TestCase):\n{body}");
    let passing = "    def test_a(self):\n        self.assertEqual(1, 1)\n";
    let world = World::new([bash("sed -i 's/(1, 2)/(2, 2)/' test_all.py"), say("Fixed.")]);
    let failing = "    def test_b(self):\n        self.assertEqual(1, 2)\n";
    world.put("test_all.py", module(&format!("{passing}{failing}")));
    let flags = [&BYPASS[..], &["--verify", "python3 -B -m unittest"]].concat();
    let shown = talk(&world, &flags).say("Fix it");
    assert_shows(
        &shown,
        &["✓ The checks pass.", "python3 -B -m unittest", "2 passed", "test_all.py:6"],
    );
}
