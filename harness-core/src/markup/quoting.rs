//! Where in its Markdown a text has got to, as markup in code or a quotation is only quoted.

#[derive(Default)]
pub(super) struct MarkdownPlace {
    /// The character and the length of the fence that is open.
    fence: Option<(u8, usize)>,
    /// The length of the backticks that opened code in this line.
    code: Option<usize>,
    indent: usize,
    is_quotation: bool,
    /// Between double quotes, as in a JSON string.
    in_string: bool,
    is_escaped: bool,
    /// The line's last byte, once it has more than indentation.
    last: Option<u8>,
}

impl MarkdownPlace {
    pub(super) fn is_line_start(&self) -> bool {
        self.last.is_none()
    }

    pub(super) fn is_quoted(&self) -> bool {
        self.fence.is_some()
            || self.code.is_some()
            || self.indent >= 4
            || self.is_quotation
            || self.in_string
            || matches!(self.last, Some(b'\'' | b'('))
    }

    pub(super) fn follows_space(&self) -> bool {
        self.last == Some(b' ')
    }

    /// Of a stretch with no byte that [`is_significant`], it is enough to pass the last.
    pub(super) fn pass(&mut self, byte: u8) {
        let is_escaped = std::mem::take(&mut self.is_escaped);
        match byte {
            b'\\' => self.is_escaped = !is_escaped,
            b'"' if !is_escaped && self.code.is_none() => self.in_string = !self.in_string,
            _ => {}
        }
        match (byte, self.last) {
            (b'\n', _) => *self = Self { fence: self.fence, ..Self::default() },
            (b' ', None) => self.indent += 1,
            (b'\t', None) => self.indent += 4,
            (b'>', None) => (self.is_quotation, self.last) = (true, Some(byte)),
            _ => self.last = Some(byte),
        }
    }

    /// Passes a run of backticks or tildes.
    pub(super) fn pass_run(&mut self, mark: u8, length: usize) {
        match (self.fence, self.code) {
            (Some((open, least)), _) if open == mark && length >= least => self.fence = None,
            (None, Some(open)) if open == length => self.code = None,
            (None, None) if self.in_string => {}
            (None, None) if length >= 3 => self.fence = Some((mark, length)),
            (None, None) if mark == b'`' => self.code = Some(length),
            _ => {}
        }
        self.pass(mark);
    }
}

/// Whether a byte in the midst of a line can change the place, or start markup.
pub(super) fn is_significant(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'`' | b'"' | b'\\' | b'<' | b'[' | b'{')
}
