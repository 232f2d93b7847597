//! Takes known secrets out of text and streams.

use std::borrow::Cow;
use std::fmt;

const MARK: &[u8] = b"[redacted]";

/// Replaces each known secret with `[redacted]`: as it is, and as it looks in a JSON string or a URL.
#[derive(Clone, Default)]
pub struct Redactor {
    forms: Vec<Vec<u8>>,
}

/// A holder of a secret, which gives its value to a redactor only.
pub trait Redactable {
    /// Adds this value to the known secrets of `redactor`.
    fn add_to(&self, redactor: &mut Redactor);
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    /// Makes `value` a known secret.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        let quoted = serde_json::Value::from(value).to_string();
        let in_url: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        for form in [value, &quoted[1..quoted.len() - 1], &in_url].map(str::as_bytes) {
            if !form.is_empty() && !self.forms.iter().any(|known| known == form) {
                self.forms.push(form.to_vec());
            }
        }
    }

    /// A redactor that also knows the secrets of one run.
    #[must_use]
    pub fn with(&self, secrets: &[impl Redactable]) -> Self {
        let mut redactor = self.clone();
        secrets
            .iter()
            .for_each(|secret| secret.add_to(&mut redactor));
        redactor
    }

    /// `text` without the secrets.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.forms.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut stream = self.stream();
        let mut clean = stream.push(text.as_bytes()).into_owned();
        clean.extend(stream.finish());
        Cow::Owned(String::from_utf8_lossy(&clean).into_owned())
    }

    /// Redacts bytes that arrive in pieces.
    pub fn stream(&self) -> StreamRedactor {
        let mut starts = [false; 256];
        self.forms
            .iter()
            .for_each(|form| starts[usize::from(form[0])] = true);
        StreamRedactor {
            forms: self.forms.clone(),
            starts,
            held: Vec::new(),
            covered: 0,
        }
    }
}

/// The state of redacting one stream.
pub struct StreamRedactor {
    forms: Vec<Vec<u8>>,
    /// Which bytes a secret can begin with.
    starts: [bool; 256],
    /// The end of what has arrived, where a secret may be beginning.
    held: Vec<u8>,
    /// How much of that belongs to a secret that is already marked.
    covered: usize,
}

impl StreamRedactor {
    /// Takes the next piece, and gives what is now known to be clean.
    pub fn push<'b>(&mut self, piece: &'b [u8]) -> Cow<'b, [u8]> {
        let Some(longest) = self.forms.iter().map(Vec::len).max() else {
            return Cow::Borrowed(piece);
        };
        self.held.extend_from_slice(piece);
        Cow::Owned(self.release(self.held.len().saturating_sub(longest - 1)))
    }

    /// Gives the rest.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    /// Secrets that overlap get one mark, so that no part of either is left.
    fn release(&mut self, count: usize) -> Vec<u8> {
        let mut clean = Vec::with_capacity(count);
        for (at, &byte) in self.held[..count].iter().enumerate() {
            let found = self.starts[usize::from(byte)]
                .then(|| {
                    self.forms
                        .iter()
                        .filter(|form| self.held[at..].starts_with(form))
                        .map(Vec::len)
                        .max()
                })
                .flatten();
            match (found, self.covered) {
                (None, 0) => clean.push(byte),
                (Some(_), 0) => clean.extend(MARK),
                _ => {}
            }
            self.covered = self.covered.max(found.unwrap_or(0)).saturating_sub(1);
        }
        self.held.drain(..count);
        clean
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn knowing(secrets: &[impl AsRef<str>]) -> Redactor {
        let mut redactor = Redactor::default();
        secrets
            .iter()
            .for_each(|secret| redactor.add(secret.as_ref()));
        redactor
    }

    #[test]
    fn overlapping_and_encoded_forms_go_too() {
        assert_eq!(
            knowing(&["abcd", "cdef", ""]).text("xabcdefx abc"),
            "x[redacted]x abc"
        );
        assert_eq!(
            knowing(&["k/\"1\n"]).text(r#"k/"1 k/\"1 k%2F%221"#),
            "[redacted] [redacted] [redacted]"
        );
    }

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn where_reads_end_makes_no_difference(
            secrets in prop::collection::vec("[xyz]{1,5}", 0..3),
            pieces in prop::collection::vec("[xyz ]{0,6}", 0..12),
        ) {
            let redactor = knowing(&secrets);
            let mut stream = redactor.stream();
            let mut clean: Vec<u8> = pieces.iter().flat_map(|piece| stream.push(piece.as_bytes()).into_owned()).collect();
            clean.extend(stream.finish());
            let clean = String::from_utf8(clean).unwrap();
            prop_assert!(!secrets.iter().any(|secret| clean.contains(secret)));
            prop_assert_eq!(clean, redactor.text(&pieces.concat()).into_owned());
        }
    }
}
