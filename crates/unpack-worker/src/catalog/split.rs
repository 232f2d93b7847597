//! Finds where each row of a catalog starts and ends, without parsing it.
//!
//! A JSON parser over the whole file would stop at the first bad row and hold a string of any length.

use std::fmt::Display;
use std::io::BufRead;

use skillhost_shared::protocol::catalog::CatalogCode;
use skillhost_shared::{Error, IoContext, Result};

/// A longer row is skipped.
pub const MAX_ROW_BYTES: usize = 1 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Calls `visit` with the text of each row of `[…]` or `{"skills": […]}`, or with `None` for one that is too long.
pub fn for_each_row(
    input: impl BufRead,
    mut visit: impl FnMut(Option<&[u8]>) -> Result<()>,
) -> Result<()> {
    let mut json = Splitter {
        input,
        value: Vec::new(),
    };
    if json.buffer()?.starts_with(BYTE_ORDER_MARK) {
        json.input.consume(BYTE_ORDER_MARK.len());
    }
    let mut rows = |json: &mut Splitter<_>| json.members(b']', |json| visit(json.value()?));
    match json.peek()? {
        Some(b'[') => rows(&mut json)?,
        Some(b'{') => {
            let mut found = false;
            json.members(b'}', |json| {
                let is_skills = json.value()? == Some(br#""skills""#);
                json.expect(b':')?;
                if is_skills && json.peek()? == Some(b'[') {
                    found = true;
                    return rows(json);
                }
                json.value().map(drop)
            })?;
            if !found {
                return Err(invalid("it is a JSON object without a `skills` list"));
            }
        }
        Some(b'<') => {
            return Err(invalid(
                "it is an HTML page, such as a sign-in or error page",
            ));
        }
        Some(_) => return Err(invalid("it is not a JSON list or object in UTF-8")),
        None => return Err(truncated()),
    }
    match json.peek()? {
        Some(_) => Err(invalid("it has more text after its JSON")),
        None => Ok(()),
    }
}

/// The refusal of a file that is no catalog.
pub fn invalid(cause: impl Display) -> Error {
    Error::new(
        CatalogCode::CatalogInvalid,
        format!("the catalog cannot be read: {cause}"),
        "Check that the catalog's URL in config.toml leads to the JSON file itself.",
    )
}

fn truncated() -> Error {
    Error::new(
        CatalogCode::CatalogTruncated,
        "the catalog ends before its JSON does",
        "The download was probably cut short. Run `skillhost refresh` again.",
    )
}

struct Splitter<R> {
    input: R,
    value: Vec<u8>,
}

impl<R: BufRead> Splitter<R> {
    fn buffer(&mut self) -> Result<&[u8]> {
        self.input.fill_buf().doing("read the catalog")
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.buffer()?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.input.consume(1),
                next => return Ok(next),
            }
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        let found = self.peek()?.ok_or_else(truncated)?;
        if found != wanted {
            return Err(invalid(format_args!(
                "its JSON has `{}` in place of `{}`",
                found.escape_ascii(),
                wanted as char
            )));
        }
        self.input.consume(1);
        Ok(())
    }

    /// Goes through the list or object that opens at the next byte. `member` reads up to each comma.
    fn members(
        &mut self,
        close: u8,
        mut member: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.input.consume(1);
        while self.peek()? != Some(close) {
            member(self)?;
            if self.peek()? != Some(close) {
                self.expect(b',')?;
            }
        }
        self.expect(close)
    }

    /// The text of the next value, unless it is too long.
    fn value(&mut self) -> Result<Option<&[u8]>> {
        self.peek()?;
        self.value.clear();
        let mut nesting = Nesting::default();
        loop {
            let buffer = self.input.fill_buf().doing("read the catalog")?;
            if buffer.is_empty() {
                return Err(truncated());
            }
            let end = nesting.find_end(buffer);
            let used = end.unwrap_or(buffer.len());
            if self.value.len() <= MAX_ROW_BYTES {
                self.value.extend_from_slice(&buffer[..used]);
            }
            self.input.consume(used);
            if end.is_some() {
                return Ok((self.value.len() <= MAX_ROW_BYTES).then(|| self.value.trim_ascii_end()));
            }
        }
    }
}

/// How far into a value the bytes so far have led.
#[derive(Default)]
struct Nesting {
    depth: u64,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// Where the punctuation after the value is, if it is in `bytes`.
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if self.escaped {
                self.escaped = false;
            } else if self.in_string {
                at += bytes[at..]
                    .iter()
                    .position(|byte| matches!(byte, b'"' | b'\\'))?;
                self.escaped = bytes[at] == b'\\';
                self.in_string = self.escaped;
            } else {
                match bytes[at] {
                    b'"' => self.in_string = true,
                    b'[' | b'{' => self.depth += 1,
                    b']' | b'}' | b',' | b':' if self.depth == 0 => return Some(at),
                    b']' | b'}' => self.depth -= 1,
                    _ => {}
                }
            }
            at += 1;
        }
        None
    }
}
