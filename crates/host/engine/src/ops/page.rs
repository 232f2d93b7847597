//! How much one page of a result holds.

use serde::Serialize;
use skillhost_shared::text::escaped_bytes;

use crate::call::Call;
use crate::caller::Caller;

/// A person's terminal or program has no context to fill.
const LEAST_FOR_A_PERSON: u64 = 64 << 10;
/// A character has up to four bytes, and its JSON escape up to six.
const LEAST_BYTES: u64 = 6;
/// What a list leaves for the rest of its result.
const ENVELOPE_BYTES: usize = 1 << 10;

/// The size of a page.
#[derive(Debug, Clone, Copy)]
pub struct PageSize {
    pub(super) bytes: usize,
    /// Whether text is measured as JSON, which is what a model reads.
    pub(super) counts_escapes: bool,
}

impl Call {
    /// The size of this caller's pages.
    pub fn page_size(&self) -> PageSize {
        let is_model = self.caller == Caller::Model;
        let least = if is_model {
            LEAST_BYTES
        } else {
            LEAST_FOR_A_PERSON
        };
        PageSize {
            bytes: usize::try_from(self.limits().text_page_bytes.max(least)).unwrap_or(usize::MAX),
            counts_escapes: is_model,
        }
    }

    /// The bytes of JSON that a model's page has left beside `result`. A person's result has no bound.
    pub(crate) fn room_beside(&self, result: &impl Serialize) -> usize {
        match self.caller {
            Caller::Model => self.page_size().bytes.saturating_sub(json_bytes(result)),
            Caller::Person => usize::MAX,
        }
    }

    /// The first of `items` that fit in one of `parts` equal parts of a model's page. A person gets all.
    pub(crate) fn first_that_fit<T: Serialize>(
        &self,
        parts: usize,
        items: impl IntoIterator<Item = T>,
    ) -> Vec<T> {
        let mut size = self.page_size();
        size.bytes /= parts;
        match self.caller {
            Caller::Model => size.take(items),
            Caller::Person => Vec::from_iter(items),
        }
    }
}

impl PageSize {
    /// Whether a page holds all of `items`.
    pub(crate) fn holds(self, items: &impl Serialize) -> bool {
        json_bytes(items) + ENVELOPE_BYTES <= self.bytes
    }

    /// What is left of a page beside `result`.
    pub(crate) fn beside(self, result: &impl Serialize) -> Self {
        let bytes = self.bytes.saturating_sub(json_bytes(result));
        Self { bytes, ..self }
    }

    /// As many of `items` as a page holds, and at least one.
    pub(crate) fn take<T: Serialize>(self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut used = ENVELOPE_BYTES;
        let fitting = items.into_iter().enumerate().take_while(|(index, item)| {
            used += json_bytes(item) + 1;
            *index == 0 || used <= self.bytes
        });
        fitting.map(|(_, item)| item).collect()
    }

    /// How many bytes of `text` a page holds. An invalid sequence is shown as one U+FFFD.
    pub(super) fn text_within(self, text: &[u8]) -> usize {
        if !self.counts_escapes {
            return text.len();
        }
        let pieces = text.utf8_chunks().flat_map(|chunk| {
            let valid = chunk
                .valid()
                .chars()
                .map(|c| (c.len_utf8(), escaped_bytes(c)));
            let invalid = Some(chunk.invalid().len()).filter(|length| *length > 0);
            valid.chain(invalid.map(|length| (length, char::REPLACEMENT_CHARACTER.len_utf8())))
        });
        let mut used = 0;
        let fitting = pieces.take_while(|(_, shown)| {
            used += shown;
            used <= self.bytes
        });
        fitting.map(|(length, _)| length).sum()
    }
}

/// The length of `value` as compact JSON.
pub(crate) fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
