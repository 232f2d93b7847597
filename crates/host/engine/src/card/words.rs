//! Phrases that every interface writes the same way.

use jiff::Timestamp;
use skillhost_shared::text::one_line;

/// "1 file" or "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A word as a shell would need it, so that where it starts and ends is plain.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Outside text as one escaped line, in which its line ends and tabs are spaces.
pub fn run_together(text: &str) -> String {
    one_line(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}

/// The minutes and seconds from now until `time`, as in "9:05".
pub fn clock_until(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_until(time).as_secs().max(0);
    format!("{}:{:02}", seconds / 60, seconds % 60)
}
