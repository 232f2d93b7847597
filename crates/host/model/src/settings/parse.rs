//! Parsing TOML that a person wrote.

use skillhost_shared::text::is_invisible;

/// The error gives the line's number but not its text, which may hold a password.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|cause: toml::de::Error| match cause.span() {
        Some(span) => {
            let line = text
                .bytes()
                .take(span.start)
                .filter(|byte| *byte == b'\n')
                .count();
            let is_unseen = |c: &char| !c.is_ascii() && (c.is_whitespace() || is_invisible(*c));
            let unseen = text
                .trim_start_matches('\u{feff}')
                .lines()
                .nth(line)
                .and_then(|line| line.chars().find(is_unseen));
            let note = unseen
                .map(|c| format!("; the line has the unseen character {}", c.escape_unicode()));
            format!(
                "line {}: {}{}",
                line + 1,
                cause.message(),
                note.unwrap_or_default()
            )
        }
        None => cause.message().to_owned(),
    })
}
