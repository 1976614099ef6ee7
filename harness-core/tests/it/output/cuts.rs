//! Output that is too long even when it has been folded.

use harness_core::workspace::Captured;

use super::*;

/// The offset and the length of each gap that has a note.
pub(super) fn gaps(shown: &str) -> Vec<(usize, usize)> {
    let gap = |line: &str| {
        let (length, rest) = line.strip_prefix('[')?.split_once(" characters cut")?;
        let offset = rest.trim_end_matches([']', '}']).rsplit([' ', ':']).next()?;
        Some((offset.parse().ok()?, length.parse().ok()?))
    };
    shown.lines().filter_map(gap).collect()
}

fn filler_lines(from: usize, count: usize) -> String {
    lines(count, |n| format!("request {} served from src/error.rs with 0 errors", from + n))
}

#[tokio::test]
async fn an_error_in_the_middle_is_kept_with_its_surroundings() {
    for error in [
        "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    g()\nKeyError: 'name'",
        "error[E0308]: mismatched types\n --> src/a.rs:3:5\n  |\n3 |     1\n  |     ^ expected `()`",
        "thread 'main' panicked at src/a.rs:3:5:\nindex out of bounds",
        "src/a.c:3:5: error: unknown type name 'x'",
        "    a_test.go:85: got 1, want 2",
        "2026-01-02 10:00:00 ERROR the pool is empty",
        "Segmentation fault (core dumped)",
        "step 400: loss NaN",
        "could not open the table: permission denied",
    ] {
        let printed = format!("{}{error}\n{}", filler_lines(0, 3000), filler_lines(3000, 3000));
        let shown = shown_within(4000, "./serve", &printed).await;
        assert_has(&shown, &format!("{}{error}\n{}", filler_lines(2999, 1), filler_lines(3000, 1)));
        assert!(shown.starts_with(&filler_lines(0, 3)) && shown.ends_with(&filler_lines(5997, 3)));
        assert!(shown.len() < 4200);
    }
}

#[tokio::test]
async fn a_flood_of_one_error_does_not_crowd_out_another() {
    let retries = |from: usize| lines(2000, |n| format!("ERROR retry {} failed", from + n));
    let printed = format!("{}FATAL the disk is full\nof old logs\n{}", retries(0), retries(2000));
    assert_has(
        shown_within(2000, "./serve", &printed).await,
        "FATAL the disk is full\nof old logs",
    );
}

#[tokio::test]
async fn an_error_inside_one_long_line_or_a_long_file_is_kept() {
    let half = "some words ".repeat(20_000);
    assert_has(shown(&format!("{half}error: no such table {half}")).await, "error: no such table");
    let log =
        format!("{}ERROR the pool is empty\n{}", filler_lines(0, 3000), filler_lines(3000, 3000));
    assert_has(shown_within(4000, "cat app.log", &log).await, "ERROR the pool is empty");
}

#[tokio::test]
async fn what_is_shown_and_the_gaps_add_up_to_the_output() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..50 {
        let line = |n| match random.u8(..30) {
            0 => format!("error: é{n}\n"),
            1 => format!("{}\n", "long é ".repeat(random.usize(..500))),
            _ => format!("line é{n}\n"),
        };
        let printed: String = (0..1000).map(line).collect::<String>() + "end";
        let shown = shown_within(random.usize(200..5000), "./run", &printed).await;
        let (whole, mut rebuilt, mut from) = (Vec::from_iter(printed.chars()), String::new(), 0);
        for (offset, length) in gaps(&shown) {
            rebuilt.extend(&whole[from..offset]);
            from = offset + length;
        }
        rebuilt.extend(&whole[from..]);
        let kept: String = shown.lines().filter(|line| gaps(line).is_empty()).collect();
        assert_eq!(kept, rebuilt.replace('\n', ""));
    }
}

#[tokio::test]
async fn a_gap_says_where_to_read_on_in_the_output_as_it_was_printed() {
    let printed = passes(100) + &lines(9000, |n| format!("\x1b[1mé\x1b[0m {n}"));
    let shown = shown(&printed).await;
    let last = shown.lines().take_while(|line| gaps(line).is_empty()).last().unwrap();
    let next = last.strip_prefix("é ").unwrap().parse::<usize>().unwrap() + 1;
    let rest: String = printed.chars().skip(gaps(&shown)[0].0).collect();
    assert!(rest.starts_with(&format!("\x1b[1mé\x1b[0m {next}\n")));
}

#[test]
fn a_large_capture_keeps_the_errors_among_what_it_drops() {
    let filler = format!("{}\n", "-".repeat(999)).repeat(3000);
    let retries = lines(5000, |n| format!("ERROR retry {n}"));
    let stream =
        format!("{filler}{retries}{filler}before\n\x1b[31merror\x1b[0m: lost\nafter\n{filler}");
    let mut captured = Captured::new(4 << 20);
    stream.as_bytes().chunks(4099).for_each(|chunk| captured.push(chunk));
    let text = captured.to_string();
    assert!(text.contains("before\nerror: lost\nafter\n") && text.len() < (4 << 20) + (65 << 10));
    assert_eq!(captured.to_bytes().len() as u64 + captured.dropped(), stream.len() as u64);
}
