//! Keeps what a script prints, within bounds.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use skillhost_model::files::create_private;
use skillhost_model::redact::{Redactor, StreamRedactor};
use skillhost_model::settings::RunLimits;
use skillhost_shared::text::escaped_bytes;

/// The log of standard output in a run's folder. There is none if nothing was printed.
pub const STDOUT_LOG: &str = "stdout.log";
/// The log of standard error in a run's folder.
pub const STDERR_LOG: &str = "stderr.log";
/// Room for the line that says how much was left out.
const NOTE_BYTES: usize = 64;

/// Standard output and standard error, in that order.
pub struct Capture {
    printed: [Printed; 2],
    returned_bytes: usize,
    /// How many of `returned_bytes` a character takes.
    width: fn(char) -> usize,
    /// How much more the two logs may take.
    log_room: u64,
    log_failure: Option<io::Error>,
}

struct Printed {
    redacting: StreamRedactor,
    head: Vec<u8>,
    /// The end of what came after the head.
    tail: VecDeque<u8>,
    length: u64,
    /// How much of all that was printed is missing from the log.
    unlogged: u64,
    log_path: Option<PathBuf>,
    log: Option<File>,
}

/// What is returned of the two.
pub struct Captured {
    /// Standard output: the head and the tail if it is long.
    pub stdout: String,
    /// Standard error, cut like `stdout`.
    pub stderr: String,
    /// Whether either was cut.
    pub truncated: bool,
    /// How many bytes are missing at the end of each log.
    pub unlogged_bytes: [u64; 2],
    /// Why a log is not whole, if not for its limit.
    pub log_failure: Option<io::Error>,
}

impl Capture {
    /// The logs go into `folder`, if there is one.
    pub fn new(redactor: &Redactor, limits: &RunLimits, folder: Option<&Path>) -> Self {
        let printed = [STDOUT_LOG, STDERR_LOG].map(|name| Printed {
            redacting: redactor.stream(),
            head: Vec::new(),
            tail: VecDeque::new(),
            length: 0,
            unlogged: 0,
            log_path: folder.map(|folder| folder.join(name)),
            log: None,
        });
        let returned_bytes = limits
            .returned_output_bytes
            .try_into()
            .unwrap_or(usize::MAX);
        Self {
            printed,
            returned_bytes,
            width: match limits.counts_escapes {
                true => escaped_bytes,
                false => char::len_utf8,
            },
            log_room: limits.kept_output_bytes,
            log_failure: None,
        }
    }

    /// Takes a piece of the stream with this index, and gives what is now known to have no secret.
    pub fn push<'a>(&mut self, stream: usize, piece: &'a [u8]) -> Cow<'a, [u8]> {
        let clean = self.printed[stream].redacting.push(piece);
        self.keep(stream, &clean);
        clean
    }

    /// Takes and gives the end of each stream, which was held back as the possible start of a secret.
    pub fn flush(&mut self) -> [Vec<u8>; 2] {
        [0, 1].map(|stream| {
            let rest = self.printed[stream].redacting.finish();
            self.keep(stream, &rest);
            rest
        })
    }

    fn keep(&mut self, stream: usize, clean: &[u8]) {
        let printed = &mut self.printed[stream];
        printed.length += clean.len() as u64;
        let (head, rest) =
            clean.split_at(clean.len().min(self.returned_bytes - printed.head.len()));
        printed.head.extend(head);
        printed.tail.extend(rest);
        printed
            .tail
            .drain(..printed.tail.len().saturating_sub(self.returned_bytes));

        let logged = &clean[..self.log_room.min(clean.len() as u64) as usize];
        self.log_room -= logged.len() as u64;
        printed.unlogged += (clean.len() - logged.len()) as u64;
        if let Err(cause) = printed.log(logged) {
            printed.unlogged += logged.len() as u64;
            (self.log_room, self.log_failure) = (0, Some(cause));
        }
    }

    /// Gives what was printed, once nothing more can come.
    pub fn finish(&mut self) -> Captured {
        self.flush();
        self.take(usize::MAX)
    }

    /// Gives what was printed since this was last called, within the limit and within `room`.
    pub fn take(&mut self, room: usize) -> Captured {
        let room = room.min(self.returned_bytes);
        let width = self.width;
        // Each gets half, and whatever the other leaves.
        let stdout = &self.printed[0];
        let stderr_length = self.printed[1]
            .whole()
            .map_or(usize::MAX, |text| measure(&text, width));
        let (stdout, stdout_cut) = stdout.text(room - stderr_length.min(room / 2), width);
        let (stderr, stderr_cut) =
            self.printed[1].text(room.saturating_sub(measure(&stdout, width)), width);
        for printed in &mut self.printed {
            printed.head.clear();
            printed.tail.clear();
            printed.length = 0;
        }
        Captured {
            stdout,
            stderr,
            truncated: stdout_cut || stderr_cut,
            unlogged_bytes: self.printed.each_ref().map(|printed| printed.unlogged),
            log_failure: self.log_failure.take(),
        }
    }
}

fn measure(text: &str, width: fn(char) -> usize) -> usize {
    text.chars().map(width).sum()
}

/// The length in UTF-8 of as many of `chars` as fit in `room`.
fn length_within(
    chars: impl Iterator<Item = char>,
    room: usize,
    width: fn(char) -> usize,
) -> usize {
    let mut used = 0;
    let fitting = chars.take_while(|c| {
        used += width(*c);
        used <= room
    });
    fitting.map(char::len_utf8).sum()
}

impl Printed {
    fn log(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(path) = self.log_path.as_ref().filter(|_| !bytes.is_empty()) else {
            return Ok(());
        };
        let log = match &mut self.log {
            Some(log) => log,
            none => {
                path.parent().map_or(Ok(()), create_private)?;
                none.insert(
                    File::options()
                        .write(true)
                        .create_new(true)
                        .mode(0o400)
                        .open(path)?,
                )
            }
        };
        log.write_all(bytes)
    }

    fn whole(&self) -> Option<Cow<'_, str>> {
        self.tail
            .is_empty()
            .then(|| String::from_utf8_lossy(&self.head))
    }

    /// At most `room` bytes of text, and whether the middle had to go.
    fn text(&self, room: usize, width: fn(char) -> usize) -> (String, bool) {
        if let Some(whole) = self.whole().filter(|whole| measure(whole, width) <= room) {
            return (whole.into_owned(), false);
        }
        let known: Vec<u8> = self.head.iter().chain(&self.tail).copied().collect();
        let known = String::from_utf8_lossy(&known);
        let half = room.saturating_sub(NOTE_BYTES) / 2;
        let head = &known[..length_within(known.chars(), half, width)];
        let tail = &known[known.len() - length_within(known.chars().rev(), half, width)..];
        (
            format!("{head}\n[… cut from {} bytes …]\n{tail}", self.length),
            true,
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn the_two_streams_share_the_limit_and_are_whole_below_it(
            pieces in prop::collection::vec((0..2_usize, prop::collection::vec(any::<u8>(), 0..120)), 0..8),
        ) {
            let redactor = Redactor::default();
            let limits = RunLimits { returned_output_bytes: 400, ..RunLimits::DEFAULT };
            let mut capture = Capture::new(&redactor, &limits, None);
            let mut sent = [Vec::new(), Vec::new()];
            for (stream, piece) in &pieces {
                capture.push(*stream, piece);
                sent[*stream].extend(piece);
            }
            let got = capture.finish();
            let sent = sent.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            prop_assert!(got.stdout.len() + got.stderr.len() <= 400);
            prop_assert_eq!(got.truncated, sent[0].len() + sent[1].len() > 400);
            prop_assert_eq!(got.truncated, [got.stdout, got.stderr] != sent);
        }
    }
}
