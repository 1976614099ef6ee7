//! Sorts a reply's text, as it comes, into answer, thinking and calls.

use super::ahead::{Ahead, Needs, Told};
use super::quoting::{Place, matters};
use super::thinking::{self, Closers, ENDS_OF_TURN, LONE_CLOSERS, Opened};
use super::{Expected, bare, calls};

/// Judging one may read all the rest of the reply. Past this many, the rest is taken as text.
const MOST_SUSPECTS: u32 = 256;

pub(super) enum Piece<'a> {
    Text(&'a str),
    Thinking(&'a str),
    /// A call's markup, and all that follows it, since that was written as if the call had run.
    Call(&'a str),
    /// The text so far has turned out to be thinking.
    WasThinking,
}

pub(super) struct Sieve {
    expected: Expected,
    state: State,
    /// What cannot be sorted yet, and what it waits for.
    held: String,
    needs: Needs,
    place: Place,
    /// Some markup has opened or closed, or a thinking tag was mentioned.
    has_seen_markup: bool,
    has_text: bool,
    suspects: u32,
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
    EndOfThinking(Ahead<'a>),
    /// The end of a message, and what follows it.
    End(Ahead<'a>),
}

impl Sieve {
    pub(super) fn new(expected: Expected) -> Self {
        Self {
            expected,
            state: State::Opening,
            held: String::new(),
            needs: Needs::More,
            place: Place::default(),
            has_seen_markup: false,
            has_text: false,
            suspects: 0,
        }
    }

    pub(super) fn feed(&mut self, text: &str, out: &mut impl FnMut(Piece<'_>)) {
        // Most pieces of a stream are plain words in the midst of a line.
        if let (State::Text, Some(last)) = (self.state, text.bytes().last())
            && self.held.is_empty()
            && !self.place.is_line_start()
            && !text.as_bytes().iter().any(matters)
        {
            self.place.pass(last);
            return out(Piece::Text(text));
        }
        match self.needs {
            Needs::More => self.sort(text, false, out),
            Needs::All => self.held.push_str(text),
        }
    }

    /// Takes the last of the text.
    pub(super) fn finish(&mut self, text: &str, out: &mut impl FnMut(Piece<'_>)) {
        self.sort(text, true, out);
    }

    fn sort(&mut self, text: &str, is_all: bool, out: &mut impl FnMut(Piece<'_>)) {
        let mut joined = std::mem::take(&mut self.held);
        if !joined.is_empty() {
            joined.push_str(text);
        }
        let mut ahead = Ahead { text: if joined.is_empty() { text } else { &joined }, is_all };
        while !ahead.text.is_empty() {
            let step = match self.state {
                State::Opening => self.open(&mut ahead),
                State::Thinking(closers) => self.think(&mut ahead, closers, out),
                State::Text => self.speak(&mut ahead, out),
                State::Call => return out(Piece::Call(ahead.text)),
            };
            if let Err(needs) = step {
                (self.held, self.needs) = (ahead.text.to_owned(), needs);
                return;
            }
        }
    }

    fn open(&mut self, ahead: &mut Ahead<'_>) -> Told<()> {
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
        (self.has_seen_markup, self.place) = (true, Place::default());
        Ok(())
    }

    fn think(
        &mut self,
        ahead: &mut Ahead<'_>,
        closers: Closers,
        out: &mut impl FnMut(Piece<'_>),
    ) -> Told<()> {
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

    fn speak(&mut self, ahead: &mut Ahead<'_>, out: &mut impl FnMut(Piece<'_>)) -> Told<()> {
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
                (self.has_seen_markup, self.place) = (true, Place::default());
            }
        }
        Ok(())
    }

    /// Moves `ahead` on to the next markup, or to the end.
    fn pass_text<'a>(&mut self, ahead: &mut Ahead<'a>) -> Told<Option<Found<'a>>> {
        loop {
            if !self.place.is_line_start() {
                let bytes = ahead.text.as_bytes();
                let plain = bytes.iter().position(matters).unwrap_or(bytes.len());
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

    fn markup_at<'a>(&mut self, ahead: Ahead<'a>) -> Told<Option<Found<'a>>> {
        let is_first = !self.has_text;
        if (self.place.is_quoted() && !is_first) || self.suspects >= MOST_SUSPECTS {
            return Ok(None);
        }
        // Asking as if more could come shows whether the answer needs all the rest.
        if ahead.is_all && matches!(self.is_call(Ahead { is_all: false, ..ahead }), Err(Needs::All))
        {
            self.suspects += 1;
        }
        if !self.place.follows_space()
            && let Some(found) = self.end_at(ahead)?
        {
            return Ok(Some(found));
        }
        self.has_seen_markup |= ahead.after_any(&["<think>", "[THINK]"])?.is_some();
        Ok(self.is_call(ahead)?.then_some(Found::Call))
    }

    fn is_call(&self, ahead: Ahead<'_>) -> Told<bool> {
        let (starts_line, expected) = (self.place.is_line_start(), &self.expected);
        Ok(calls::is_call(ahead, starts_line, expected)?
            || bare::is_json_call(ahead, !self.has_text, expected)?
            || (starts_line && bare::is_named_call(ahead, expected)?))
    }

    fn end_at<'a>(&self, ahead: Ahead<'a>) -> Told<Option<Found<'a>>> {
        if !self.has_seen_markup
            && let Some(rest) = ahead.after_any(LONE_CLOSERS)?
        {
            let is_mention =
                rest.starts_with(" ")? && rest.skip(1).next_char()?.is_some_and(char::is_lowercase);
            return Ok((!is_mention).then_some(Found::EndOfThinking(rest)));
        }
        let after_end = ahead.after_any(ENDS_OF_TURN)?;
        let rest = after_end.map_or(Ok(ahead), Ahead::skip_space)?;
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
