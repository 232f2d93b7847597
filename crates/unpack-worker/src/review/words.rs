//! Fixed lists of words, which a file can have looked up at every few bytes.

use std::sync::OnceLock;

pub struct Words {
    written: &'static str,
    by_length: OnceLock<Vec<Vec<&'static [u8]>>>,
}

impl Words {
    /// `written` has a space between its words.
    pub const fn new(written: &'static str) -> Self {
        Self {
            written,
            by_length: OnceLock::new(),
        }
    }

    pub fn has(&self, word: impl AsRef<[u8]>) -> bool {
        let by_length = self.by_length.get_or_init(|| {
            let mut by_length = Vec::new();
            for word in self.written.split(' ') {
                by_length.resize(by_length.len().max(word.len() + 1), Vec::new());
                by_length[word.len()].push(word.as_bytes());
            }
            by_length
        });
        let word = word.as_ref();
        by_length
            .get(word.len())
            .is_some_and(|alike| alike.iter().any(|known| known.iter().eq(word)))
    }
}
