//! Finds the shell commands in a skill's text.

use super::markdown::Fences;

pub(super) enum Part<'a> {
    Text(&'a str),
    Shell(&'a str),
}

/// Splits a body at each `` !`command` `` outside a code span, and each fence that is tagged `!`.
pub(super) fn parts(body: &str) -> Vec<Part<'_>> {
    split(body, false)
}

pub(super) fn parts_in_spans_too(body: &str) -> Vec<Part<'_>> {
    split(body, true)
}

/// Where the next `` !` `` from `from` on is, that no code span holds.
fn next_outside_spans(line: &str, mut from: usize) -> Option<usize> {
    let ticks_at = |at: usize| line[at..].len() - line[at..].trim_start_matches('`').len();
    loop {
        let open = from + line[from..].find('`')?;
        let before = line[from..open].strip_suffix('!').map(|_| &line[..open - 1]);
        if before.is_some_and(|it| it.chars().next_back().is_none_or(char::is_whitespace)) {
            return Some(open - 1);
        }
        let (ticks, is_escaped) = (ticks_at(open), line[..open].ends_with('\\'));
        from = open + ticks;
        let mut at = from;
        while let Some(close) = line[at..].find('`').map(|found| at + found).filter(|_| !is_escaped)
        {
            at = close + ticks_at(close);
            if at - close == ticks {
                from = at;
                break;
            }
        }
    }
}

fn split(body: &str, in_spans: bool) -> Vec<Part<'_>> {
    let (mut parts, mut done, mut end) = (Vec::new(), 0, 0);
    let mut cut = |whole: std::ops::Range<usize>, command| {
        parts.extend([Part::Text(&body[done..whole.start]), Part::Shell(command)]);
        done = whole.end;
    };
    let (mut fences, mut block) = (Fences::default(), None);
    for line in body.split_inclusive('\n') {
        let (start, was_open) = (end, fences.is_open());
        end += line.len();
        let is_code = fences.is_code(line);
        match block {
            Some((opening, first)) if !fences.is_open() => {
                cut(opening..start + line.trim_end().len(), body[first..start].trim());
                block = None;
            }
            Some(_) => {}
            None if is_code
                && !was_open
                && line.trim().trim_start_matches(['`', '~']).trim() == "!" =>
            {
                block = Some((start, end));
            }
            None => {
                let mut from = 0;
                let next = |from: usize| match in_spans {
                    true => line[from..].find("!`").map(|found| from + found),
                    false => next_outside_spans(line, from),
                };
                while let Some(at) = next(from) {
                    from = at + 2;
                    let starts_word =
                        line[..at].chars().next_back().is_none_or(char::is_whitespace);
                    if let Some(length) =
                        line[from..].find('`').filter(|length| starts_word && *length > 0)
                    {
                        cut(start + at..start + from + length + 1, &line[from..from + length]);
                        from += length + 1;
                    }
                }
            }
        }
    }
    parts.push(Part::Text(&body[done..]));
    parts
}
