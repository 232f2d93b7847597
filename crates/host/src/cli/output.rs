//! Results on standard output, and everything else on standard error.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::process::ExitCode;

use console::{Style, Term};
use serde::Serialize;
use skillhost_engine::card::CardStyle;
use skillhost_shared::text::{is_invisible, one_line};
use skillhost_shared::{Error, IoContext, Result};

/// Half of what a pipe holds, so that one piece is read while the next is written.
const PIECE_BYTES: usize = 32 << 10;

pub struct Output {
    pub json: bool,
}

/// How text will look on `stream`.
pub fn look_of(stream: &Term) -> CardStyle {
    if !stream.is_term() {
        return CardStyle::default();
    }
    let colour = stream.features().colors_supported();
    CardStyle {
        columns: Some(
            stream
                .size_checked()
                .map_or(80, |(_, columns)| columns.into()),
        ),
        colour,
    }
}

/// Writes to standard error. Nothing is left to tell if that fails.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// One labelled message on standard error, which may quote outside text.
pub fn remark(label: &str, style: Style, text: &str) {
    let look = look_of(&Term::stderr());
    let lead = format!("{label}: ");
    let body = if look.columns.is_some() {
        look.hang(&lead, text, &style)
    } else {
        format!("{lead}{}\n", one_line(text))
    };
    note(&body);
}

pub fn warn_each<'a>(warnings: impl IntoIterator<Item = &'a String>) {
    warnings
        .into_iter()
        .for_each(|warning| remark("warning", Style::new().yellow(), warning));
}

impl Output {
    /// Prints `result` as JSON, or as the text that `human` makes of it.
    pub fn show<T: Serialize>(
        &self,
        result: &T,
        human: impl FnOnce(&T, CardStyle) -> String,
    ) -> Result<ExitCode> {
        if self.json {
            return self.json(result);
        }
        print(human(result, look_of(&Term::stdout())).as_bytes())
    }

    /// Like [`Self::show`], for a result that holds its own `error` when the work failed in part.
    pub fn show_partial<T: Serialize>(
        &self,
        result: &T,
        error: Option<&Error>,
        human: impl FnOnce(&T, CardStyle) -> String,
    ) -> Result<ExitCode> {
        self.show(result, human)?;
        if let Some(error) = error.filter(|_| !self.json) {
            self.failure(error);
        }
        Ok(if error.is_some() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }

    pub fn json(&self, result: &impl Serialize) -> Result<ExitCode> {
        // In pieces, so that a long result needs no copy and its reader can begin.
        let mut to = BufWriter::with_capacity(PIECE_BYTES, Escaping(io::stdout()));
        let written = match io::stdout().is_terminal() {
            true => serde_json::to_writer_pretty(&mut to, result),
            false => serde_json::to_writer(&mut to, result),
        };
        match written {
            Ok(()) => ignore_broken_pipe(writeln!(to).and_then(|()| to.flush()))?,
            Err(cause) if cause.is_io() => ignore_broken_pipe(Err(cause.into()))?,
            Err(cause) => {
                drop(to.into_parts());
                return Err(Error::internal(cause));
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// A document of our own making.
    pub fn document(&self, key: &str, text: &[u8]) -> Result<ExitCode> {
        let text = String::from_utf8_lossy(text);
        self.show(&serde_json::json!({ key: text }), |_, _| text.to_string())
    }

    pub fn failure(&self, error: &Error) {
        if self.json {
            let _ = self.json(&crate::tools::failure(error.clone()));
        } else {
            remark(
                "error",
                Style::new().red().bold(),
                &format!("{error} [{}]", error.code()),
            );
            remark(" next", Style::new(), error.hint());
        }
    }
}

fn print(bytes: &[u8]) -> Result<ExitCode> {
    pass_on(bytes, io::stdout()).map(|()| ExitCode::SUCCESS)
}

/// Copies every byte. It is no failure if whoever reads them has gone away.
pub fn pass_on(mut from: impl Read, mut to: impl Write) -> Result<()> {
    ignore_broken_pipe(io::copy(&mut from, &mut to).and_then(|_| to.flush()))
}

fn ignore_broken_pipe(written: io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.doing("write the result"),
    }
}

/// Takes JSON in pieces that are whole characters, as serde_json writes them and a `BufWriter` joins them.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        let json = str::from_utf8(piece).map_err(io::Error::other)?;
        self.0
            .write_all(escape_for_terminal(json).as_bytes())
            .map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// `json` with escapes for the controls that serde_json leaves bare. They occur only inside
/// strings.
fn escape_for_terminal(json: &str) -> Cow<'_, str> {
    let acts = |c: char| c >= '\x7f' && (c.is_control() || is_invisible(c));
    if json.is_ascii() && !json.contains('\x7f') || !json.contains(acts) {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if acts(c) {
            c.encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| _ = write!(escaped, "\\u{unit:04x}"));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}
