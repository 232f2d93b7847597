//! Package names in install commands, manifests and import statements.

use std::collections::HashSet;

use skillhost_shared::protocol::unpack::Ecosystem;
use skillhost_shared::python::is_standard_module;

use super::needs::{around, prefix};
use super::words::Words;

static NODE_BUILT_IN: Words = Words::new(
    "\
    assert async_hooks buffer bun child_process cluster console crypto dgram dns events fs http http2 https module net \
    os path perf_hooks process querystring readline stream string_decoder timers tls tty url util v8 vm worker_threads \
    zlib",
);
const MAX_NAME_BYTES: usize = 100;
const MAX_MANIFEST_BYTES: usize = 1 << 20;

/// The package that a requirement such as `Pillow>=10` or `@scope/tool@2` names.
pub fn package_name(ecosystem: Ecosystem, requirement: &str) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let requirement = requirement.trim();
    let scope = match requirement.split_once('/') {
        Some((scope, _))
            if ecosystem == Ecosystem::Node
                && scope
                    .strip_prefix('@')
                    .is_some_and(|scope| scope.chars().all(is_plain)) =>
        {
            scope.len() + 1
        }
        _ => 0,
    };
    let name = prefix(&requirement[scope..], is_plain).trim_end_matches('.');
    let (whole, rest) = requirement.split_at(scope + name.len());
    let is_location =
        rest.starts_with([':', '+']) || rest.starts_with('/') && ecosystem == Ecosystem::Python;
    let is_name =
        name.starts_with(|c: char| c.is_ascii_alphanumeric()) && whole.len() <= MAX_NAME_BYTES;
    (is_name && !is_location).then(|| match ecosystem {
        Ecosystem::Python => whole.to_ascii_lowercase().replace('_', "-"),
        Ecosystem::Node => whole.to_owned(),
    })
}

/// The requirements among an install command's arguments.
pub fn arguments(rest: &str) -> impl Iterator<Item = &str> {
    const TAKE_A_VALUE: [&str; 8] = [
        "-r",
        "-e",
        "-c",
        "-i",
        "-f",
        "--index-url",
        "--extra-index-url",
        "--prefix",
    ];
    let command = prefix(rest, |c| c.is_ascii() && !"`#&|;()\\,".contains(c));
    let mut previous = "";
    let mut closed = false;
    command.split_whitespace().filter_map(move |word| {
        // The command may stand in a sentence, or in a string.
        closed |= ["and", "or", "to", "if", "for", "in", "then"].contains(&word);
        let is_wanted = !closed && !TAKE_A_VALUE.contains(&previous) && !word.starts_with("2>");
        closed |=
            word.ends_with('.') || word.contains(['"', '\'']) && !word.starts_with(['"', '\'']);
        previous = word;
        is_wanted.then(|| word.trim_start_matches(['"', '\'']))
    })
}

/// The modules that a script imports, leaving out the standard library and the skill's `own` modules.
pub fn of_python<'a>(text: &'a str, own: &HashSet<&str>) -> impl Iterator<Item = &'a str> {
    let imported = around(text, "import ").flat_map(|(before, after)| {
        let mut words = before.split_whitespace();
        let list = match (words.next(), words.next(), words.next()) {
            (None, ..) => prefix(after, |c| !"#;".contains(c)),
            (Some("from"), Some(module), None) => module,
            _ => "",
        };
        list.split(',')
            .filter(|item| matches!(item.split_whitespace().nth(1), None | Some("as")))
    });
    let modules =
        imported.map(|item| prefix(item.trim(), |c| c.is_ascii_alphanumeric() || c == '_'));
    modules.filter(|module| !is_standard_module(module) && !own.contains(module))
}

/// The quoted words of the `dependencies` in a script's PEP 723 header.
pub fn in_script_header(text: &str) -> impl Iterator<Item = &str> {
    let start = memchr::memmem::find(text.as_bytes(), b"# /// script");
    let header = start.and_then(|start| text[start..].split("\n# ///").next());
    let list = header.and_then(|header| header.split_once("dependencies"));
    let mut is_open = true;
    let parts = list.map_or("", |(_, list)| list).split('"').enumerate();
    parts.filter_map(move |(place, part)| {
        let is_quoted = place % 2 == 1;
        is_open &= is_quoted || !part.contains(']');
        (is_open && is_quoted).then_some(part)
    })
}

pub fn of_javascript(text: &str) -> impl Iterator<Item = &str> {
    let is_statement = |before: &str| {
        ["import", "export", "}"]
            .iter()
            .any(|start| before.trim_start().starts_with(start))
    };
    let imported = around(text, " from ").filter(move |(before, _)| is_statement(before));
    let quoted = imported
        .chain(around(text, "require("))
        .filter_map(|(_, rest)| rest.strip_prefix(['"', '\'']));
    quoted.filter(|name| !NODE_BUILT_IN.has(prefix(name, |c| !"/\"'".contains(c))))
}

/// The `dependencies` of a `package.json`.
pub fn declared_by_node(text: &str) -> Vec<String> {
    let manifest = Some(text)
        .filter(|text| text.len() <= MAX_MANIFEST_BYTES)
        .and_then(|text| text.parse().ok());
    let manifest: serde_json::Value = manifest.unwrap_or_default();
    manifest["dependencies"]
        .as_object()
        .into_iter()
        .flat_map(|declared| declared.keys().cloned())
        .collect()
}
