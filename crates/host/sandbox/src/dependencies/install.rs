//! Runs uv, pip or npm in a sandbox. No package's own code runs: there are no builds and no install scripts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use skillhost_model::redact::Redactor;
use skillhost_model::settings::NetworkSettings;
use skillhost_shared::confine::walk::open_folder;
use skillhost_shared::protocol::exec::{Blueprint, Cause, ExecCode, Launch, Tier, layout};
use skillhost_shared::protocol::fetch::Fetch;
use skillhost_shared::worker::Worker;
use skillhost_shared::{Error, IoContext, Result};
use skillhost_sources::net::ProxyReport;

use super::environment::{Draft, Environment};
use super::plan::{DependencyPlan, Installer};
use super::spec::split_node;
use crate::capture::Capture;
use crate::engine::Prepared;
use crate::imports::PYTHON_PACKAGES;
use crate::interpreter::Runtime;
use crate::launch::Startup;
use crate::network::HostGrant;
use crate::readable;
use crate::run::Finished;
use crate::session;
use crate::writer::Writer;

/// An installer holds archives beside what it unpacks from them, so it gets this many times a run's disk.
const DISK_FACTOR: u64 = 4;
const QUOTED_BYTES: usize = 1200;
const UV: &str = "pip install --quiet --no-config --no-cache --no-python-downloads --only-binary :all: --compile-bytecode";
const PIP: &str = "-I -m pip install --quiet --isolated --no-cache-dir --no-input --disable-pip-version-check \
                   --only-binary :all: --retries 2";
const NPM: &str = "install --ignore-scripts --no-bin-links --no-audit --no-fund --no-update-notifier --loglevel error \
                   --fetch-retries 1 --fetch-retry-mintimeout 1000";

/// An approved installation.
pub struct DependencyJob<'a> {
    /// What to install.
    pub plan: &'a DependencyPlan,
    /// Starts a configured fetch worker, once for each installer. It becomes the proxy and is then dropped.
    pub start_proxy: &'a dyn Fn() -> Result<Worker<Fetch>>,
    /// The settings that it has.
    pub network: &'a NetworkSettings,
    /// The environment's folder, which must not exist. It appears whole or not at all.
    pub into: &'a Path,
}

/// Installs the plan's packages. The folder is then what a run takes as its environment.
pub fn install_dependencies(
    mut prepared: Prepared,
    job: &DependencyJob<'_>,
) -> Finished<Environment> {
    let outcome = attempt(&mut prepared, job);
    Finished::new(prepared, outcome, false)
}

fn attempt(prepared: &mut Prepared, job: &DependencyJob<'_>) -> Result<Environment> {
    if prepared.tier() == Tier::None {
        let hint = "Run `skillhost doctor` to see what this machine needs.";
        return Err(Error::new(
            ExecCode::SandboxUnavailable,
            "packages are installed only in a sandbox",
            hint,
        ));
    }
    let mut blueprint = Blueprint {
        proxy: true,
        ..prepared.blueprint.clone()
    };
    blueprint.allowance.disk_bytes = blueprint.allowance.disk_bytes.saturating_mul(DISK_FACTOR);
    let mut draft = Draft::begin(job.into, blueprint.allowance.disk_bytes)?;
    for installer in &job.plan.installers {
        for program in installer
            .program
            .iter()
            .chain([&installer.interpreter.path])
        {
            readable::add_installation(&mut blueprint.readable, program, prepared.engine.home());
        }
        prepared.rebuild(blueprint.clone())?;
        let work = open_folder(&prepared.sandbox.root, layout::WORK)
            .map_err(Into::into)
            .and_then(Writer::for_owner);
        let mut work = work.doing("open the working directory")?;
        install(prepared, installer, &mut work, job)?;
        draft.take(work.top(), installer)?;
    }
    draft.commit(job.into)
}

fn install(
    prepared: &mut Prepared,
    installer: &Installer,
    work: &mut Writer,
    job: &DependencyJob<'_>,
) -> Result<()> {
    let (python_or_node, index) = (
        installer.interpreter.path.as_os_str(),
        installer.index.expose().as_str(),
    );
    let words = |text: &str| {
        text.split_whitespace()
            .map(OsString::from)
            .collect::<Vec<_>>()
    };
    let packages = installer.packages.iter().map(OsString::from);
    let target = words(&format!(
        "--target {PYTHON_PACKAGES} --index-url {index} --"
    ))
    .into_iter()
    .chain(packages)
    .collect();
    let (program, arguments) = match (installer.interpreter.name, &installer.program) {
        (Runtime::Node, Some(npm)) => {
            let dependencies: BTreeMap<_, _> = installer
                .packages
                .iter()
                .map(|text| split_node(text))
                .collect();
            let manifest =
                serde_json::json!({ "private": true, "dependencies": dependencies }).to_string();
            let written = work
                .file(Path::new("package.json"), 0o644)
                .and_then(|mut file| file.write_all(manifest.as_bytes()));
            written.doing("write package.json")?;
            (
                python_or_node,
                [
                    vec![npm.into()],
                    words(NPM),
                    words(&format!("--registry {index}")),
                ]
                .concat(),
            )
        }
        (_, Some(uv)) => (
            uv.as_os_str(),
            [
                words(UV),
                vec!["--python".into(), python_or_node.into()],
                target,
            ]
            .concat(),
        ),
        (_, None) => (python_or_node, [words(PIP), target].concat()),
    };

    let proxy = (job.start_proxy)()?;
    let grant = HostGrant {
        hosts: &installer.hosts,
        proxy: &proxy,
        settings: job.network,
    };
    let mut startup = Startup::new(prepared)?;
    grant.open(prepared, &mut startup)?;
    let limits = prepared.engine.limits();
    let directory = prepared.sandbox.built.root.join(layout::WORK);
    let launch = Launch {
        program: program.into(),
        arguments,
        environment: startup.variables,
        directory,
        timeout: limits.dependency_time,
    };
    installer.interpreter.recheck()?;
    let redactor = Redactor::default();
    let mut capture = Capture::new(&redactor, limits, None);
    let (ending, _) = session::execute(prepared, &launch, &mut capture, None)?;
    let what = match ending.cause {
        Cause::Exited(0) if ending.cleanup_confirmed => return Ok(()),
        Cause::CalledOff => return Err(Error::cancelled()),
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
    let hint = match traffic.refused.first() {
        _ if said.contains("No module named pip") => {
            "Install pip for this Python, or set `uv` under [exec].".to_owned()
        }
        Some(refusal)
            if installer
                .hosts
                .iter()
                .any(|host| host.as_str() == refusal.target) =>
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
    Error::new(
        ExecCode::DependencyFailed,
        format!("{} {what}: {said}", installer.name),
        hint,
    )
}
