//! Has uv, pip or npm resolve a request and unpack what the store lacks, in a sandbox that reaches only the index.
//! No package's own code runs: there are no builds and no install scripts.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillhost_model::files::{names_in, remove_tree};
use skillhost_model::redact::Redactor;
use skillhost_shared::confine::walk::open_file;
use skillhost_shared::protocol::exec::{Cause, ExecCode, Launch, RootKind, layout};
use skillhost_shared::text::{one_line, shorten};
use skillhost_shared::{EntryPath, Error, IoContext, Result};
use skillhost_sources::net::{ProxyReport, allow_index};

use super::files::create_readable;
use super::install::DependencyJob;
use super::plan::Installer;
use super::spec::split_node;
use super::store::{PackageStore, RECORD, Record, read_json};
use crate::capture::Capture;
use crate::engine::PreparedSandbox;
use crate::imports::{NODE_PACKAGES, PYTHON_PACKAGES};
use crate::interpreter::Runtime;
use crate::launch::Startup;
use crate::network::NetworkGrant;
use crate::pipes::Stream;
use crate::{readable, session};

/// Several installers run at once and keep archives beside what they unpack, so they get this many times a run's
/// disk and processes.
const LIMIT_FACTOR: u64 = 4;
const QUOTED_BYTES: usize = 1200;
const MAX_RESULT_BYTES: u64 = 16 << 20;
const MAX_NAME_BYTES: usize = 240;
const MAX_PROGRESS_CHARS: usize = 100;

/// One name in a folder, which is safe to join to a path.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FolderName(String);

impl TryFrom<String> for FolderName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-+!=".contains(c);
        let is_sound = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.len() <= MAX_NAME_BYTES
            && name.chars().all(is_plain);
        is_sound
            .then_some(Self(name))
            .ok_or("a package has an unusable name or version")
    }
}

impl FolderName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// One package of a request, as the script in the sandbox reports it.
#[derive(Deserialize)]
pub struct Resolved {
    /// The name of the package's folder in the store.
    pub key: FolderName,
    pub name: String,
    pub version: String,
    /// Where the package's files go in an environment.
    pub place: EntryPath,
    /// A Node package's programs: each name, with a path in the package.
    #[serde(default)]
    pub bin: BTreeMap<String, String>,
    /// The package's folder in the sandbox's working directory, unless the store has it.
    pub fetched: Option<FolderName>,
}

/// The working directory of the installer's sandbox.
pub fn work_folder(store: &PackageStore) -> PathBuf {
    store.draft().join(layout::KEPT_WORK)
}

/// Resolves the packages of `installer`, and fetches those that are not in the folder `source`.
pub fn fetch(
    prepared: &mut PreparedSandbox,
    installer: &Installer,
    job: &DependencyJob<'_>,
    source: &Path,
) -> Result<Vec<Resolved>> {
    (job.progress)(&format!("Resolving packages with {}", installer.name));
    build_sandbox(prepared, installer, source)?;
    let proxy = (job.start_proxy)()?;
    let grant = NetworkGrant {
        hosts: &installer.hosts,
        proxy: &proxy,
        settings: job.network,
    };
    let mut startup = Startup::new(prepared)?;
    grant.open(prepared, &mut startup)?;
    if installer.is_owners_index {
        allow_index(&proxy, installer.index.server())?;
    }
    let launch = launch(prepared, installer, source, startup)?;
    installer.interpreter.recheck()?;

    let mut redactor = Redactor::default();
    installer.index.hide_login(&mut redactor);
    let limits = prepared.engine.limits();
    let mut capture = Capture::new(&redactor, limits, None);
    let mut sink = |stream: Stream, piece: &[u8]| match stream {
        Stream::Stdout => {
            let text = String::from_utf8_lossy(piece);
            let line = one_line(text.lines().last().unwrap_or_default());
            (job.progress)(&shorten(&line, MAX_PROGRESS_CHARS));
        }
        Stream::Stderr => drop(capture.push(stream as usize, piece)),
    };
    let ending = session::execute_into(prepared, &launch, &mut sink)?;
    let what = match ending.cause {
        Cause::Exited(0) if ending.cleanup_confirmed => {
            let work = work_folder(&prepared.engine.packages());
            return read_result(&work, installer.interpreter.name)
                .doing(&format!("read what {} resolved", installer.name));
        }
        Cause::Cancelled => return Err(Error::cancelled()),
        Cause::TimedOut => {
            let message = format!(
                "{} did not finish in {} s",
                installer.name,
                limits.dependency_time.as_secs()
            );
            let hint = "Check the connection to the index. The owner can raise `dependencies_seconds` under [limits].";
            return Err(Error::new(ExecCode::DependencyFailed, message, hint));
        }
        Cause::Exceeded(resource) => format!("reached its limit on {resource}"),
        _ => "failed".to_owned(),
    };
    Err(failure(
        installer,
        &what,
        &capture.finish().stderr,
        &grant.close().unwrap_or_default(),
    ))
}

/// The sandbox's root is on the store's file system, so that packages are moved in and not copied.
fn build_sandbox(
    prepared: &mut PreparedSandbox,
    installer: &Installer,
    source: &Path,
) -> Result<()> {
    let engine = prepared.engine.clone();
    let root = engine.packages().draft();
    remove_tree(&root)?;
    let writable = layout::KEPT_WRITABLE.map(|name| root.join(name));
    for folder in writable.iter().chain([&root.join(layout::LAUNCH)]) {
        create_readable(folder).at("create", folder)?;
    }
    let mut blueprint = engine.blueprint(prepared.tier(), &engine.programs());
    blueprint.root = RootKind::Kept(root);
    blueprint.proxy = true;
    blueprint.trust_service = true;
    let allowance = &mut blueprint.allowance;
    allowance.disk_bytes = allowance.disk_bytes.saturating_mul(LIMIT_FACTOR);
    allowance.processes = allowance.processes.saturating_mul(LIMIT_FACTOR);
    if let Some(program) = &installer.program {
        readable::add_installation(&mut blueprint.readable, program, engine.home());
    }
    blueprint.readable.push(source.to_owned());
    prepared.rebuild(blueprint)?;
    let user = prepared.user();
    let hand_over = |folder| chown(folder, Some(user.uid), Some(user.gid)).at("hand over", folder);
    writable.iter().try_for_each(hand_over)
}

fn launch(
    prepared: &PreparedSandbox,
    installer: &Installer,
    source: &Path,
    mut startup: Startup,
) -> Result<Launch> {
    let mut stored = names_in(source)?;
    stored.retain(|key| read_json::<Record>(&source.join(key).join(RECORD)).is_some());
    let (script, packages) = match installer.interpreter.name {
        Runtime::Node => {
            let ranges = installer.packages.iter().map(|text| split_node(text));
            let script = startup.write("fetch.cjs", include_bytes!("scripts/fetch.cjs"))?;
            (vec![script.into()], serde_json::Value::from_iter(ranges))
        }
        _ => {
            let script = startup.write("fetch.py", include_bytes!("scripts/fetch.py"))?;
            (vec!["-I".into(), script.into()], json!(installer.packages))
        }
    };
    let request = json!({
        "program": installer.program, "packages": packages, "source": source, "stored": stored,
    });
    let request = startup.write("request.json", request.to_string().as_bytes())?;
    // Any user can read a command line, and the URL may hold a login.
    startup.set("INDEX_URL", installer.index.with_login().as_str());
    // An index on this machine is behind the proxy too.
    for name in ["NO_PROXY", "no_proxy"] {
        startup.set(name, "");
    }
    Ok(Launch {
        program: installer.interpreter.path.clone(),
        arguments: [script, vec![request.into()]].concat(),
        environment: startup.variables,
        directory: prepared.root_seen().join(layout::KEPT_WORK),
        timeout: prepared.engine.limits().dependency_time,
    })
}

fn read_result(work: &Path, runtime: Runtime) -> io::Result<Vec<Resolved>> {
    let file = open_file(File::open(work)?, "resolved.json")?;
    let mut resolved: Vec<Resolved> =
        serde_json::from_reader(io::BufReader::new(file.take(MAX_RESULT_BYTES)))?;
    let is_sound = |package: &Resolved| {
        let is_placed = match runtime {
            Runtime::Node => package.place.names().next() == Some(NODE_PACKAGES),
            _ => package.place.as_str() == PYTHON_PACKAGES,
        };
        is_placed && package.name.len().max(package.version.len()) <= MAX_NAME_BYTES
    };
    if !resolved.iter().all(is_sound) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    resolved.sort_by(|left, right| (&left.place, &left.key).cmp(&(&right.place, &right.key)));
    Ok(resolved)
}

fn failure(installer: &Installer, what: &str, stderr: &str, traffic: &ProxyReport) -> Error {
    // npm labels every line, and ends with the path of a log that goes with the sandbox.
    let lines = stderr
        .lines()
        .filter(|line| !line.contains("A complete log of this run"));
    let words = lines.flat_map(|line| {
        line.trim_start_matches("npm error")
            .trim_start_matches("npm ERR!")
            .split_whitespace()
    });
    let said = words.collect::<Vec<_>>().join(" ");
    let said = &said[said.ceil_char_boundary(said.len().saturating_sub(QUOTED_BYTES))..];
    let mut hint = match traffic.refused.first() {
        _ if said.contains("No module named pip") => {
            "Install uv, or pip for this Python.".to_owned()
        }
        Some(refusal)
            if refusal.target == installer.index.server().to_string()
                || (installer.hosts.iter()).any(|host| host.as_str() == refusal.target) =>
        {
            format!("{}. {}", refusal.reason.message(), refusal.reason.hint())
        }
        Some(refusal) => format!(
            "It asked for {}, which is not the index. If the index serves its files from there, add it to `index_hosts` under [exec].",
            refusal.target
        ),
        None if installer.interpreter.name == Runtime::Node => {
            "Check the names and versions.".to_owned()
        }
        None => {
            "Check the names and versions. A Python package must have a wheel for this machine."
                .to_owned()
        }
    };
    // pip reports a refused login as a package with no versions.
    if installer.is_owners_index
        && traffic.refused.is_empty()
        && !said.contains("No module named pip")
    {
        hint += " If the request is right, check the index's address and login under [exec].";
    }
    Error::new(
        ExecCode::DependencyFailed,
        format!("{} {what}: {said}", installer.name),
        hint,
    )
}
