//! The host names, variables and packages that a skill seems to need.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;
use skillhost_shared::protocol::unpack::rules::is_manifest;
use skillhost_shared::protocol::unpack::{
    Basis, Ecosystem, NeededPackage, Needs, SpooledFile, python_package,
};
use skillhost_shared::{EntryPath, HostName};

use super::words::Words;
use super::{FileRole, Shipped, imports, line_start};

/// The most items in each list.
const MAX_ITEMS: usize = 100;
/// No more than this is read on either side of a marker, which keeps the time linear.
const REACH: usize = 200;

const READS_VARIABLE: [&str; 7] = [
    "environ[",
    "environ.get(",
    "getenv(",
    "process.env.",
    "process.env[",
    "Deno.env.get(",
    "Bun.env.",
];
const SECRET_ENDINGS: [&str; 5] = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD", "_APIKEY"];
/// What every environment or shell has.
static USUAL_VARIABLES: Words = Words::new(
    "HOME PATH PWD OLDPWD USER USERPROFILE SHELL TMPDIR TEMP TMP LANG TERM IFS RANDOM SECONDS LINENO OSTYPE UID EUID \
     PPID OPTARG OPTIND REPLY PIPESTATUS FUNCNAME",
);
/// Names in examples and XML namespaces, which nothing connects to.
const NOT_SERVERS: [&str; 9] = [
    "example.com",
    "example.org",
    "example.net",
    "example",
    "w3.org",
    "openxmlformats.org",
    "schemas.microsoft.com",
    "purl.org",
    "local",
];
const INSTALLERS: [(&str, Ecosystem); 8] = [
    ("pip install ", Ecosystem::Python),
    ("pip3 install ", Ecosystem::Python),
    ("uv add ", Ecosystem::Python),
    ("npm install ", Ecosystem::Node),
    ("npm i ", Ecosystem::Node),
    ("npm add ", Ecosystem::Node),
    ("yarn add ", Ecosystem::Node),
    ("bun add ", Ecosystem::Node),
];
/// Commands that install the package of their first argument, and run it.
const RUNNERS: [&str; 2] = ["npx -y ", "npx --yes "];

/// Most files have none of these markers, and one search for them all tells.
static RARE_MARKERS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let markers = READS_VARIABLE
        .into_iter()
        .chain(INSTALLERS.map(|(marker, _)| marker))
        .chain(RUNNERS);
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(markers)
        .expect("the markers are few")
});

pub struct NeedsFinder<'a> {
    /// The names of the skill's own files and folders, which an import may mean.
    own_modules: HashSet<&'a str>,
    shipped: &'a Shipped<'a>,
    outside_modules: BTreeSet<String>,
    hosts: BTreeSet<HostName>,
    variables: BTreeSet<String>,
    packages: BTreeMap<(Ecosystem, String), NeededPackage>,
}

impl<'a> NeedsFinder<'a> {
    pub fn new(files: &'a [SpooledFile], shipped: &'a Shipped<'a>) -> Self {
        let modules = files
            .iter()
            .filter_map(|file| file.path.as_str().strip_suffix(".py"));
        let own_modules = modules.flat_map(|path| path.split('/')).collect();
        Self {
            own_modules,
            shipped,
            outside_modules: BTreeSet::new(),
            hosts: BTreeSet::new(),
            variables: BTreeSet::new(),
            packages: BTreeMap::new(),
        }
    }

    pub fn look(&mut self, path: &EntryPath, role: FileRole, text: &str) {
        if role != FileRole::Data {
            self.find_hosts(role, text);
            if RARE_MARKERS.is_match(text) {
                self.find_marked(path, text);
            }
            self.find_expanded_variables(role, text);
        }
        match (role, path.file_name()) {
            (_, "requirements.txt") => {
                self.add_packages(Ecosystem::Python, Basis::Named, text.lines())
            }
            (_, "package.json") => self.add_packages(
                Ecosystem::Node,
                Basis::Named,
                imports::declared_by_node(text),
            ),
            (FileRole::JavaScript, _) => {
                let imported = imports::of_javascript(text);
                for name in imported.filter_map(|one| imports::package_name(Ecosystem::Node, one)) {
                    self.add_import(Ecosystem::Node, &name, &name);
                }
            }
            (FileRole::Python, _) => {
                let modules: Vec<_> = imports::of_python(text, &self.own_modules).collect();
                for module in modules {
                    self.add_import(Ecosystem::Python, module, python_package(module));
                }
                self.add_packages(
                    Ecosystem::Python,
                    Basis::Named,
                    imports::in_script_header(text),
                );
            }
            _ => {}
        }
    }

    /// In a document most URLs are reading matter, so only those of requests and APIs count.
    fn find_hosts(&mut self, role: FileRole, text: &str) {
        let is_web = |before: &str| {
            ["http", "https", "wss"]
                .iter()
                .any(|scheme| before.ends_with(scheme))
        };
        for (before, rest) in around(text, "://").filter(|(before, _)| is_web(before)) {
            let name = prefix(rest, |c| c.is_ascii_alphanumeric() || ".-".contains(c))
                .trim_end_matches('.');
            let is_request = || {
                ["curl ", "wget ", "requests.", "fetch(", "GET ", "POST "]
                    .iter()
                    .any(|word| before.contains(word))
            };
            let is_comment = ["#", "//", "*"]
                .iter()
                .any(|mark| before.trim_start().starts_with(mark));
            let is_used = if role.is_script() {
                !is_comment
            } else {
                name.starts_with("api.") || is_request()
            };
            let is_within = |domain: &&str| {
                name.strip_suffix(domain)
                    .is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
            };
            if is_used
                && !before.contains("xmlns")
                && name.contains('.')
                && !NOT_SERVERS.iter().any(is_within)
            {
                add(&mut self.hosts, name.parse().ok());
            }
        }
    }

    /// The variables that code reads, and the packages that commands install.
    fn find_marked(&mut self, path: &EntryPath, text: &str) {
        let named = READS_VARIABLE.iter().flat_map(|marker| {
            let name = move |rest| {
                if marker.ends_with('.') {
                    Some(rest)
                } else {
                    str::strip_prefix(rest, ['"', '\''])
                }
            };
            around(text, marker).filter_map(move |(_, rest)| variable(name(rest)?))
        });
        add(&mut self.variables, named.map(str::to_owned));
        let basis = match is_manifest(path.as_str()) {
            true => Basis::Instructed,
            false => Basis::Named,
        };
        for marker in RUNNERS {
            let programs =
                around(text, marker).filter_map(|(_, rest)| imports::arguments(rest).next());
            self.add_packages(Ecosystem::Node, basis, programs);
        }
        for (marker, ecosystem) in INSTALLERS {
            self.add_packages(
                ecosystem,
                basis,
                around(text, marker).flat_map(|(_, rest)| imports::arguments(rest)),
            );
        }
    }

    fn find_expanded_variables(&mut self, role: FileRole, text: &str) {
        let expanded = around(text, "$")
            .filter_map(|(_, rest)| variable(rest.strip_prefix('{').unwrap_or(rest)));
        if role == FileRole::Shell {
            let lines = text
                .lines()
                .map(|line| line.split_once('=').unwrap_or((line, "")));
            let assigned: HashSet<_> = lines
                .flat_map(|(left, right)| assigned_names(left, right))
                .collect();
            add(
                &mut self.variables,
                expanded
                    .filter(|name| !assigned.contains(name))
                    .map(str::to_owned),
            );
        } else if role == FileRole::Prose {
            let exported = around(text, "export ").filter_map(|(_, rest)| variable(rest));
            let is_secret =
                |name: &&str| SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
            add(
                &mut self.variables,
                expanded
                    .chain(exported)
                    .filter(is_secret)
                    .map(str::to_owned),
            );
        }
    }

    fn add_import(&mut self, ecosystem: Ecosystem, module: &str, package: &str) {
        match self.shipped.has(ecosystem, module) {
            true => add(&mut self.outside_modules, [module.to_owned()]),
            false => self.add_packages(ecosystem, Basis::Guessed, [package]),
        }
    }

    /// Of several mentions of one package, the first with the best basis counts.
    fn add_packages(
        &mut self,
        ecosystem: Ecosystem,
        basis: Basis,
        requirements: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        for written in requirements {
            let written = written.as_ref().trim_end_matches(['"', '\'', '.']);
            let Some(name) = imports::package_name(ecosystem, written) else {
                continue;
            };
            let key = (ecosystem, name.clone());
            let is_better = match self.packages.get(&key) {
                Some(known) => known.basis < basis,
                None => self.packages.len() < MAX_ITEMS,
            };
            if is_better {
                let says_more = basis == Basis::Instructed && written.len() > name.len();
                let package = NeededPackage {
                    requirement: says_more.then(|| written.to_owned()),
                    ecosystem,
                    name,
                    basis,
                };
                self.packages.insert(key, package);
            }
        }
    }

    pub fn finish(self) -> Needs {
        Needs {
            hosts: self.hosts.into_iter().collect(),
            variables: self.variables.into_iter().collect(),
            packages: self.packages.into_values().collect(),
            outside_modules: self.outside_modules.into_iter().collect(),
        }
    }
}

fn add<T: Ord>(set: &mut BTreeSet<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if set.len() == MAX_ITEMS {
            return;
        }
        set.insert(item);
    }
}

/// For each `marker`, a little of its line before it, and after it up to the next one.
pub fn around<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let mut starts = memmem::find_iter(text.as_bytes(), marker).peekable();
    std::iter::from_fn(move || {
        let start = starts.next()?;
        let before = &text[text.ceil_char_boundary(start.saturating_sub(REACH))..start];
        let rest = &text[start + marker.len()..starts.peek().copied().unwrap_or(text.len())];
        let after = &rest[..rest.floor_char_boundary(REACH)];
        let line_end = memchr::memchr(b'\n', after.as_bytes())
            .or((after.len() == rest.len()).then_some(after.len()));
        // Half a word would be another name.
        let after = &after[..line_end.or_else(|| after.rfind(' ')).unwrap_or(after.len())];
        Some((
            &before[line_start(before.as_bytes(), before.len())..],
            after,
        ))
    })
}

pub fn prefix(text: &str, keep: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !keep(c)).unwrap_or(text.len())]
}

/// The name in capitals that starts `text`, unless every environment has it.
fn variable(text: &str) -> Option<&str> {
    let name = prefix(text, |c| c.is_ascii_alphanumeric() || c == '_');
    let is_name = name.len() > 2
        && name.starts_with(char::is_uppercase)
        && !name.contains(char::is_lowercase);
    (is_name && !name.starts_with("BASH") && !USUAL_VARIABLES.has(name)).then_some(name)
}

/// What a line of a shell script sets. `NAME=${NAME:-default}` still reads it from outside.
fn assigned_names<'a>(left: &'a str, right: &'a str) -> impl Iterator<Item = &'a str> {
    let words = || left.split([' ', '\t', ';']);
    let loops = words().any(|word| matches!(word, "for" | "read"));
    let set = words()
        .next_back()
        .filter(|name| !right.is_empty() && !right.contains(name));
    words()
        .filter(move |word| loops && !word.contains('$'))
        .chain(set)
}
