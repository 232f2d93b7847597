//! Characters and names that look like others, by Unicode's list of confusables.

use unicode_normalization::UnicodeNormalization;
use unicode_security::skeleton;

/// Below this are the Latin alphabets, whose own letters are no disguise.
const FIRST_GREEK: char = '\u{370}';

/// The ASCII character that `c` is a wide or styled form of, or the ASCII letter that it looks like.
pub fn ascii_twin(c: char) -> Option<char> {
    fn only_ascii(mut chars: impl Iterator<Item = char>) -> Option<char> {
        chars
            .next()
            .filter(|first| first.is_ascii() && chars.next().is_none())
    }
    if c.is_ascii() {
        return None;
    }
    only_ascii(c.nfkc()).or_else(|| {
        only_ascii(skeleton(c.encode_utf8(&mut [0; 4])))
            .filter(|twin| c.is_alphabetic() && twin.is_ascii_alphabetic())
    })
}

/// Whether a word of `name` has ASCII letters beside look-alikes from another script.
pub fn is_disguised(name: &str) -> bool {
    let is_lookalike = |c: char| c >= FIRST_GREEK && c.is_alphabetic() && ascii_twin(c).is_some();
    !name.is_ascii()
        && name.split(|c: char| !c.is_alphabetic()).any(|word| {
            word.contains(|c: char| c.is_ascii_alphabetic()) && word.contains(is_lookalike)
        })
}

/// Whether two different names look the same. Two in ASCII never do, although `rn` is much like `m`.
pub fn look_alike(left: &str, right: &str) -> bool {
    let outline = |name: &str| {
        let plain: String = name.nfkc().collect();
        skeleton(&plain).collect::<String>().to_lowercase()
    };
    !(left.is_ascii() && right.is_ascii()) && left != right && outline(left) == outline(right)
}
