//! The programs that Node packages bring.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::store::read_json;
use crate::imports::NODE_PACKAGES;

/// The list of an environment's Node packages.
pub const NPM_RECORD: &str = "node_modules/.package-lock.json";
/// How ELF, Mach-O and universal binaries begin.
const BINARY_STARTS: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

#[derive(Default, Deserialize)]
struct NpmRecord {
    /// The packages, by folder.
    packages: BTreeMap<String, Locked>,
}

#[derive(Deserialize)]
struct Locked {
    /// The package's programs: each name, with a path in the package.
    #[serde(default)]
    bin: BTreeMap<String, String>,
}

/// The name of each program in `environment`, with the words that start it.
pub fn node_programs(environment: &Path, node: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let record: NpmRecord = read_json(&environment.join(NPM_RECORD)).unwrap_or_default();
    let mut programs = BTreeMap::new();
    for (folder, locked) in &record.packages {
        let is_at_the_top = folder.matches("node_modules/").count() == 1;
        for (name, file) in locked.bin.iter().filter(|_| is_at_the_top) {
            let file = environment.join(folder).join(file);
            let words = match is_for_node(&file) {
                true => vec![node.to_owned(), file],
                false => vec![file],
            };
            programs.extend(is_plain(name).then(|| (name.clone(), words)));
        }
    }
    // Bun's install script, which is never run, would put this binary in place of a stub.
    if let Some(bun) = bun_binary(environment) {
        programs.insert("bun".into(), vec![bun]);
        programs.remove("bunx");
    }
    programs
}

/// A package chooses the name, which must stay one name.
fn is_plain(name: &str) -> bool {
    name.starts_with(|first| first != '.')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_for_node(program: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(program).and_then(|file| file.take(128).read_to_end(&mut start));
    match start.strip_prefix(b"#!") {
        Some(rest) => String::from_utf8_lossy(rest)
            .lines()
            .next()
            .is_some_and(|line| line.contains("node")),
        None => !BINARY_STARTS.iter().any(|magic| start.starts_with(magic)),
    }
}

/// Of the builds that npm has chosen for this system, the one that runs on the most processors.
fn bun_binary(environment: &Path) -> Option<PathBuf> {
    let system = if cfg!(target_os = "macos") {
        "darwin"
    } else {
        "linux"
    };
    let processor = if cfg!(target_arch = "aarch64") {
        "aarch64"
    } else {
        "x64"
    };
    let library = if Path::new("/etc/alpine-release").exists() {
        "-musl"
    } else {
        ""
    };
    let builds = ["-baseline", ""].map(|variant| {
        let build = format!("@oven/bun-{system}-{processor}{library}{variant}/bin/bun");
        environment.join(NODE_PACKAGES).join(build)
    });
    builds.into_iter().find(|binary| binary.is_file())
}
