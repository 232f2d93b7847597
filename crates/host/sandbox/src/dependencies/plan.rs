//! What would be installed, by what, and from where.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhost_model::settings::IndexUrl;
use skillhost_shared::protocol::exec::ExecCode;
use skillhost_shared::protocol::unpack::Needs;
use skillhost_shared::{EntryPath, Error, HostName, Result};

use super::declared::WantedPackages;
use super::environment::Environment;
use super::spec;
use crate::engine::SandboxFactory;
use crate::interpreter::{Interpreter, Runtime, locate};
use crate::script::StoredSkill;

const MAX_PACKAGES: usize = 200;
const PYPI: (&str, &[&str]) = ("https://pypi.org/simple/", &["files.pythonhosted.org"]);
const NPM: (&str, &[&str]) = ("https://registry.npmjs.org/", &[]);
/// Where uv's own installer, pipx, cargo and Homebrew put it, from the user's home.
const UV_PLACES: [&str; 3] = [
    ".local/bin/uv",
    ".cargo/bin/uv",
    "/home/linuxbrew/.linuxbrew/bin/uv",
];
/// Where npm is, from the top of Node's installation: in Node's own builds, Debian's and Homebrew's.
const NPM_PLACES: [&str; 3] = [
    "lib/node_modules",
    "share/nodejs",
    "libexec/lib/node_modules",
];

/// Dependencies as the card shows them. Its serialised form belongs in the plan's digest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct DependencyPlan {
    /// The skill's files that declare the packages. There are none if the packages were named.
    pub declared_in: Vec<EntryPath>,
    /// One for each runtime that needs packages.
    pub installers: Vec<Installer>,
}

/// One run of uv, pip or npm.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Installer {
    /// `uv`, `pip` or `npm`.
    pub name: &'static str,
    /// The installer's program. pip has none but the interpreter.
    pub program: Option<PathBuf>,
    /// The interpreter that the packages are for.
    pub interpreter: Interpreter,
    /// The packages to install, with whatever they depend on.
    pub packages: Vec<String>,
    /// The index.
    pub index: IndexUrl,
    /// Whether the config file names the index, which may then be on any port and on a private network.
    pub is_owners_index: bool,
    /// The only host names that the installer can reach, beside the index.
    pub hosts: Vec<HostName>,
}

impl DependencyPlan {
    /// The packages that the plan names for `runtime`.
    pub fn packages(&self, runtime: Runtime) -> Vec<String> {
        let installers = self
            .installers
            .iter()
            .filter(|one| one.interpreter.name == runtime);
        installers.flat_map(|one| one.packages.clone()).collect()
    }
}

fn refused(message: String, hint: &str) -> Error {
    Error::new(ExecCode::DependencyRefused, message, hint)
}

impl SandboxFactory {
    /// Plans the packages that `skill` asks for or, if any are named, those with what `current` was asked for.
    /// With none named, a `current` that is for another Python is planned again as it was asked for.
    pub fn plan_dependencies(
        &self,
        skill: StoredSkill<'_>,
        needs: &Needs,
        python: &[String],
        node: &[String],
        current: Option<&Environment>,
    ) -> Result<DependencyPlan> {
        if self.limits().strict {
            return Err(refused(
                "the strict limits allow no dependencies".into(),
                "Only the owner can change the preset.",
            ));
        }
        let before = current.map_or([&[][..]; 2], |current| [&current.python, &current.node]);
        let wanted = match current {
            _ if !python.is_empty() || !node.is_empty() => named(python, node, before)?,
            Some(outdated) if self.python_change(outdated).is_some() => named(&[], &[], before)?,
            _ => WantedPackages::by(skill, needs)?,
        };
        if wanted.python.is_empty() && wanted.node.is_empty() {
            let message = format!("{} does not say which packages to install", skill.name);
            let hint = "Name the packages that it needs. A failed run says which module it missed.";
            return Err(refused(message, hint));
        }
        self.plan(wanted)
    }

    /// Plans the named packages, with those that were asked for `before`: Python's, then Node's.
    pub fn plan_packages(
        &self,
        python: &[String],
        node: &[String],
        before: [&[String]; 2],
    ) -> Result<DependencyPlan> {
        self.plan(named(python, node, before)?)
    }

    /// Plans the packages that are `wanted`.
    pub fn plan(&self, wanted: WantedPackages) -> Result<DependencyPlan> {
        let count = wanted.python.len() + wanted.node.len();
        if count > MAX_PACKAGES {
            let message = format!("{count} packages are over the limit of {MAX_PACKAGES}");
            return Err(refused(message, "Name the ones that are needed."));
        }
        let lists = [
            (Runtime::Python, wanted.python),
            (Runtime::Node, wanted.node),
        ];
        let needed = lists
            .into_iter()
            .filter(|(_, packages)| !packages.is_empty());
        let installers = needed
            .map(|(runtime, packages)| self.installer(runtime, packages))
            .collect::<Result<_>>()?;
        Ok(DependencyPlan {
            declared_in: wanted.sources,
            installers,
        })
    }

    fn installer(&self, runtime: Runtime, packages: BTreeSet<String>) -> Result<Installer> {
        let settings = self.settings();
        let interpreter = self.interpreter(runtime)?;
        let (name, program, configured, (usual, file_hosts)) = if runtime == Runtime::Node {
            (
                "npm",
                Some(npm(&interpreter.path)?),
                &settings.node_index,
                NPM,
            )
        } else {
            let uv = self.uv()?;
            let name = if uv.is_some() { "uv" } else { "pip" };
            (name, uv, &settings.python_index, PYPI)
        };
        let (index, others): (IndexUrl, _) = match configured {
            Some(index) => (index.clone(), settings.index_hosts.clone()),
            None => (
                usual.parse()?,
                file_hosts
                    .iter()
                    .map(|host| host.parse())
                    .collect::<Result<_>>()?,
            ),
        };
        let hosts = index.host_name().into_iter().chain(others).collect();
        Ok(Installer {
            name,
            program,
            interpreter,
            packages: packages.into_iter().collect(),
            is_owners_index: configured.is_some(),
            index,
            hosts,
        })
    }

    /// The uv that the config names, or else the system's, or else the one that the user has installed.
    fn uv(&self) -> Result<Option<PathBuf>> {
        if let Some(configured) = &self.settings().uv {
            return locate("uv", "uv", Some(configured)).map(Some);
        }
        let of_user = || {
            let places = UV_PLACES
                .iter()
                .filter_map(|place| Some(self.home()?.join(place)));
            places
                .flat_map(|path| locate("uv", "uv", Some(&path)))
                .next()
        };
        Ok(locate("uv", "uv", None).ok().or_else(of_user))
    }
}

/// A package that is named again takes its new versions.
fn named(python: &[String], node: &[String], before: [&[String]; 2]) -> Result<WantedPackages> {
    const ORIGIN: &str = "as named";
    let merge = |before: &[String], now: &[String], name: fn(&str) -> String| -> Vec<String> {
        let is_kept = |old: &&String| !now.iter().any(|new| name(new) == name(old));
        before.iter().filter(is_kept).chain(now).cloned().collect()
    };
    let python = merge(before[0], python, spec::python_name);
    let node = merge(before[1], node, |text| {
        spec::split_node(text).0.to_lowercase()
    });
    let node = node
        .iter()
        .map(|text| spec::split_node(text))
        .map(|(name, range)| spec::node(name, range, ORIGIN));
    Ok(WantedPackages {
        python: python
            .iter()
            .map(|text| spec::python(text, ORIGIN))
            .collect::<Result<_>>()?,
        node: node.collect::<Result<_>>()?,
        sources: Vec::new(),
    })
}

fn npm(node: &Path) -> Result<PathBuf> {
    let top = node.ancestors().nth(2).unwrap_or(node);
    let found = NPM_PLACES
        .iter()
        .map(|place| top.join(place).join("npm/bin/npm-cli.js"))
        .find(|path| path.is_file());
    found.ok_or_else(|| {
        let message = format!("there is no npm beside {}", node.display());
        Error::new(
            ExecCode::DependencyFailed,
            message,
            "Install npm, or set `node` under [exec] to a Node that has it.",
        )
    })
}
