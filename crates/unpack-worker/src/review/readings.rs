//! The ways in which a program or a model may read a file, other than as the bytes that it has.

use std::collections::HashMap;

use skillhost_shared::confusable::ascii_twin;
use skillhost_shared::text::is_invisible;

const SAMPLE_BYTES: usize = 4096;
const BRAILLE_BLANK: char = '\u{2800}';
const EMOJI_SELECTOR: char = '\u{fe0f}';

type Unit = fn([u8; 2]) -> u16;

/// `content` as UTF-8, if it has a UTF-16 byte order mark or starts like UTF-16 text.
pub fn from_utf16(content: &[u8]) -> Option<Vec<u8>> {
    let (unit, body): (Unit, _) = match content {
        [0xff, 0xfe, body @ ..] => (u16::from_le_bytes, body),
        [0xfe, 0xff, body @ ..] => (u16::from_be_bytes, body),
        _ => (byte_order(sample(content))?, content),
    };
    let units: Vec<_> = units(body, unit).collect();
    Some(String::from_utf16_lossy(&units).into_bytes())
}

fn byte_order(sample: &[u8]) -> Option<Unit> {
    memchr::memchr(0, sample)?;
    let count = |unit, wanted: fn(u16) -> bool| units(sample, unit).filter(|c| wanted(*c)).count();
    let printable = |unit| count(unit, |c| matches!(c, 0x20..0x7f));
    let controls = |unit| count(unit, |c| matches!(c, 0..9 | 0x0e..0x20));
    let orders: [Unit; 2] = [u16::from_be_bytes, u16::from_le_bytes];
    orders
        .into_iter()
        .max_by_key(|unit| printable(*unit))
        .filter(|unit| printable(*unit) * 8 >= sample.len() && controls(*unit) * 64 <= sample.len())
}

fn units(bytes: &[u8], unit: Unit) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().copied().map(unit)
}

fn sample(content: &[u8]) -> &[u8] {
    &content[..content.len().min(SAMPLE_BYTES)]
}

/// Whether most of the start of `content` is NUL, as in UTF-32.
pub fn is_mostly_nul(content: &[u8]) -> bool {
    let sample = sample(content);
    memchr::memchr_iter(0, sample).count() * 2 > sample.len()
}

/// `text` as a model reads it, if that differs: any space is a space, a look-alike is its ASCII
/// twin, and what draws nothing is gone. So is NUL, which shells skip. Lines keep their numbers.
pub fn respelled(text: &str) -> Option<String> {
    if text.is_ascii() && !text.contains('\0') {
        return None;
    }
    // A text has few different characters, and the tables are slow.
    let mut twins = HashMap::new();
    let mut plain = String::new();
    let mut copied = 0;
    let mut from = 0;
    while let Some(distance) = text.as_bytes()[from..]
        .iter()
        .position(|byte| !(1..0x80).contains(byte))
    {
        let at = from + distance;
        let c = text[at..].chars().next()?;
        from = at + c.len_utf8();
        let replacement = match c {
            EMOJI_SELECTOR | char::REPLACEMENT_CHARACTER => continue,
            _ if c.is_whitespace() || c == BRAILLE_BLANK => Some(' '),
            _ if c == '\0' || is_invisible(c) => None,
            _ => match *twins.entry(c).or_insert_with(|| ascii_twin(c)) {
                None => continue,
                twin => twin,
            },
        };
        plain.push_str(&text[copied..at]);
        plain.extend(replacement);
        copied = from;
    }
    (copied > 0).then(|| plain + &text[copied..])
}
