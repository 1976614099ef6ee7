//! Separates a reply's text, as it comes, into answer, thinking and calls.

use super::lookahead::{Decided, Lookahead, MissingText};
use super::quoting::{MarkdownPlace, is_significant};
use super::thinking::{self, Closers, ENDS_OF_TURN, LONE_CLOSERS, Opened};
use super::{Expectations, bare, calls};

/// Judging a possible call may read all the rest of the reply. Past this many, the rest is taken as
/// text.
const MOST_POSSIBLE_CALLS: u32 = 256;

pub(super) enum Piece<'a> {
    Text(&'a str),
    Thinking(&'a str),
    /// A call's markup, and all that follows it, since that was written as if the call had run.
    Call(&'a str),
    /// The text so far has turned out to be thinking.
    WasThinking,
}

pub(super) struct Scanner {
    expected: Expectations,
    state: State,
    /// What cannot be told apart yet, and what it waits for.
    held: String,
    missing: MissingText,
    place: MarkdownPlace,
    /// Some markup has opened or closed, or a thinking tag was mentioned.
    has_seen_markup: bool,
    has_text: bool,
    possible_calls: u32,
}

#[derive(Clone, Copy)]
enum State {
    /// At the start of the reply, or after a piece of markup.
    Opening,
    Thinking(Closers),
    Text,
    Call,
}

/// Markup in the midst of text.
enum Found<'a> {
    Call,
    /// The end of thinking that had no opening, and what follows it.
    EndOfThinking(Lookahead<'a>),
    /// The end of a message, and what follows it.
    End(Lookahead<'a>),
}

impl Scanner {
    pub(super) fn new(expected: Expectations) -> Self {
        Self {
            expected,
            state: State::Opening,
            held: String::new(),
            missing: MissingText::More,
            place: MarkdownPlace::default(),
            has_seen_markup: false,
            has_text: false,
            possible_calls: 0,
        }
    }

    pub(super) fn feed(&mut self, text: &str, out: &mut impl FnMut(Piece<'_>)) {
        // Most pieces of a stream are plain words in the midst of a line.
        if let (State::Text, Some(last)) = (self.state, text.bytes().last())
            && self.held.is_empty()
            && !self.place.is_line_start()
            && !text.as_bytes().iter().any(is_significant)
        {
            self.place.pass(last);
            return out(Piece::Text(text));
        }
        match self.missing {
            MissingText::More => self.scan(text, false, out),
            MissingText::All => self.held.push_str(text),
        }
    }

    /// Takes the last of the text.
    pub(super) fn finish(&mut self, text: &str, out: &mut impl FnMut(Piece<'_>)) {
        self.scan(text, true, out);
    }

    fn scan(&mut self, text: &str, is_all: bool, out: &mut impl FnMut(Piece<'_>)) {
        let mut joined = std::mem::take(&mut self.held);
        if !joined.is_empty() {
            joined.push_str(text);
        }
        let mut ahead = Lookahead { text: if joined.is_empty() { text } else { &joined }, is_all };
        while !ahead.text.is_empty() {
            let step = match self.state {
                State::Opening => self.scan_opening(&mut ahead),
                State::Thinking(closers) => self.scan_thinking(&mut ahead, closers, out),
                State::Text => self.scan_text(&mut ahead, out),
                State::Call => return out(Piece::Call(ahead.text)),
            };
            if let Err(missing) = step {
                (self.held, self.missing) = (ahead.text.to_owned(), missing);
                return;
            }
        }
    }

    fn scan_opening(&mut self, ahead: &mut Lookahead<'_>) -> Decided<()> {
        let start = ahead.skip_space()?;
        // Space around markup belongs to the markup.
        if self.has_seen_markup && !self.has_text {
            *ahead = start;
        }
        let (state, rest) = match thinking::opening(start)? {
            Some((Opened::Thinking(closers), inside)) => (State::Thinking(closers), inside),
            Some((Opened::Text, inside)) => (State::Text, inside),
            Some((Opened::Call, _)) => (State::Call, start),
            None => {
                self.state = State::Text;
                return Ok(());
            }
        };
        (self.state, *ahead) = (state, rest);
        (self.has_seen_markup, self.place) = (true, MarkdownPlace::default());
        Ok(())
    }

    fn scan_thinking(
        &mut self,
        ahead: &mut Lookahead<'_>,
        closers: Closers,
        out: &mut impl FnMut(Piece<'_>),
    ) -> Decided<()> {
        let from = *ahead;
        let closed = (|| {
            for (at, _) in from.text.char_indices() {
                *ahead = from.skip(at);
                for &(closer, opens_next) in closers {
                    if ahead.starts_with(closer)? {
                        return Ok(Some(if opens_next { 0 } else { closer.len() }));
                    }
                }
            }
            *ahead = from.skip(from.text.len());
            Ok(None)
        })();
        pass_on(from.until(*ahead), Piece::Thinking, out);
        if let Some(length) = closed? {
            (self.state, *ahead) = (State::Opening, ahead.skip(length));
        }
        Ok(())
    }

    fn scan_text(
        &mut self,
        ahead: &mut Lookahead<'_>,
        out: &mut impl FnMut(Piece<'_>),
    ) -> Decided<()> {
        let from = *ahead;
        let found = self.pass_text(ahead);
        pass_on(from.until(*ahead), Piece::Text, out);
        match found? {
            None => {}
            Some(Found::Call) => self.state = State::Call,
            Some(Found::End(rest)) => (self.state, *ahead) = (State::Opening, rest),
            Some(Found::EndOfThinking(rest)) => {
                if std::mem::take(&mut self.has_text) {
                    out(Piece::WasThinking);
                }
                (self.state, *ahead) = (State::Opening, rest);
                (self.has_seen_markup, self.place) = (true, MarkdownPlace::default());
            }
        }
        Ok(())
    }

    /// Moves `ahead` on to the next markup, or to the end.
    fn pass_text<'a>(&mut self, ahead: &mut Lookahead<'a>) -> Decided<Option<Found<'a>>> {
        loop {
            if !self.place.is_line_start() {
                let bytes = ahead.text.as_bytes();
                let plain = bytes.iter().position(is_significant).unwrap_or(bytes.len());
                if let Some(&last) = bytes[..plain].last() {
                    self.place.pass(last);
                }
                *ahead = ahead.skip(plain);
            }
            let Some(next) = ahead.text.chars().next() else { return Ok(None) };
            let byte = ahead.text.as_bytes()[0];
            if matches!(byte, b'`' | b'~') {
                let after = ahead.skip_while(64, |same| same == byte)?;
                self.place.pass_run(byte, ahead.until(after).len());
                (self.has_text, *ahead) = (true, after);
                continue;
            }
            if !next.is_whitespace() {
                if let Some(found) = self.markup_at(*ahead)? {
                    return Ok(Some(found));
                }
                self.has_text = true;
            }
            self.place.pass(byte);
            *ahead = ahead.skip(next.len_utf8());
        }
    }

    fn markup_at<'a>(&mut self, ahead: Lookahead<'a>) -> Decided<Option<Found<'a>>> {
        let is_first = !self.has_text;
        if (self.place.is_quoted() && !is_first) || self.possible_calls >= MOST_POSSIBLE_CALLS {
            return Ok(None);
        }
        // Asking as if more could come shows whether the answer needs all the rest.
        if ahead.is_all
            && matches!(self.is_call(Lookahead { is_all: false, ..ahead }), Err(MissingText::All))
        {
            self.possible_calls += 1;
        }
        if !self.place.follows_space()
            && let Some(found) = self.end_at(ahead)?
        {
            return Ok(Some(found));
        }
        self.has_seen_markup |= ahead.after_any(&["<think>", "[THINK]"])?.is_some();
        Ok(self.is_call(ahead)?.then_some(Found::Call))
    }

    fn is_call(&self, ahead: Lookahead<'_>) -> Decided<bool> {
        let (starts_line, expected) = (self.place.is_line_start(), &self.expected);
        Ok(calls::is_call(ahead, starts_line, expected)?
            || bare::is_json_call(ahead, !self.has_text, expected)?
            || (starts_line && bare::is_named_call(ahead, expected)?))
    }

    fn end_at<'a>(&self, ahead: Lookahead<'a>) -> Decided<Option<Found<'a>>> {
        if !self.has_seen_markup
            && let Some(rest) = ahead.after_any(LONE_CLOSERS)?
        {
            let is_mention =
                rest.starts_with(" ")? && rest.skip(1).next_char()?.is_some_and(char::is_lowercase);
            return Ok((!is_mention).then_some(Found::EndOfThinking(rest)));
        }
        let after_end = ahead.after_any(ENDS_OF_TURN)?;
        let rest = after_end.map_or(Ok(ahead), Lookahead::skip_space)?;
        Ok(match thinking::channel(rest)? {
            Some((Opened::Text, _)) if !self.has_seen_markup => Some(Found::EndOfThinking(rest)),
            Some(_) => Some(Found::End(rest)),
            None if after_end.is_some() && rest.next_char()?.is_none() => Some(Found::End(rest)),
            None => None,
        })
    }
}

fn pass_on<'a>(text: &'a str, piece: fn(&'a str) -> Piece<'a>, out: &mut impl FnMut(Piece<'_>)) {
    if !text.is_empty() {
        out(piece(text));
    }
}
