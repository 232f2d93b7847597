//! A workspace's sandbox: bash on a kept root, with the skills, the packages and the granted host
//! names.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use skillhost_model::files::{if_found, names_in, remove_tree};
use skillhost_model::settings::NetworkSettings;
use skillhost_shared::protocol::exec::{Launch, Tier, layout};
use skillhost_shared::protocol::fetch::{Fetch, ProxyReport};
use skillhost_shared::worker::Worker;
use skillhost_shared::{Error, HostName, IoContext, Result, SkillName};

use super::command::{Command, Streams};
use super::dependencies::node_programs;
use super::engine::PreparedSandbox;
use super::imports::{NODE_PACKAGES, PYTHON_PACKAGES, put_on_pythons_path};
use super::installers;
use super::interpreter::{Runtime, python_minor};
use super::kept::KeptOptions;
use super::keys::Key;
use super::launch::Startup;
use super::network::{NetworkGrant, ProxyAddress};

/// Linux takes no longer single argument.
const MAX_COMMAND_BYTES: usize = (128 << 10) - 1;

/// Where npm and npx look for packages' programs, among the start-up files.
const NODE_PROGRAMS: &str = "node_modules/.bin";

/// Where real installers put what they install for the user, in the workspace's home.
const USER_PREFIX: &str = ".local";

/// With no way to an index, these would retry for up to a minute before they fail.
const FAIL_AT_ONCE: [(&str, &str); 7] = [
    // Debian's pip would otherwise refuse even a package that is there.
    ("PIP_BREAK_SYSTEM_PACKAGES", "1"),
    ("PIP_RETRIES", "0"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("UV_HTTP_RETRIES", "0"),
    ("npm_config_fetch_retries", "0"),
    ("npm_config_update_notifier", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

/// What a workspace's commands find beside its files.
pub struct ShellResources<'a> {
    /// The skills, whose folders are on Python's path.
    pub skills: &'a [SkillName],
    /// The real paths of package environments that the sandbox can read. The first wins a name.
    pub environments: &'a [PathBuf],
    /// Variables that name folders of the root.
    pub variables: &'a [(&'a str, &'a str)],
    /// The host names that commands may reach.
    pub hosts: &'a [HostName],
    /// The keys that the proxy adds to requests. The host name of each is among `hosts`.
    pub keys: &'a [Key],
    /// The settings of the proxy, for the authorities of their routes.
    pub network: &'a NetworkSettings,
    /// Starts a configured fetch worker, which becomes the proxy.
    pub start_proxy: &'a dyn Fn() -> Result<Worker<Fetch>>,
}

/// What bash is to run.
#[derive(Debug, Clone, Copy)]
pub enum ShellProgram<'a> {
    /// This text.
    Command(&'a str),
    /// What a person types, at a terminal of this kind.
    Interactive {
        /// The value of `TERM`.
        terminal: &'a str,
    },
}

struct Proxy {
    worker: Worker<Fetch>,
    address: ProxyAddress,
    hosts: Vec<HostName>,
}

/// A sandbox on a kept root that is ready for commands once it has been provisioned.
pub struct Shell {
    prepared: PreparedSandbox,
    options: KeptOptions,
    bash: PathBuf,
    environment: Vec<(String, OsString)>,
    proxy: Option<Proxy>,
    /// Whether the stand-ins for installers are written. Without packages, that waits until a command needs one.
    has_installers: bool,
}

impl Shell {
    /// Has the broker of `prepared` build it, in the same tier.
    pub fn new(mut prepared: PreparedSandbox, options: KeptOptions) -> Result<Self> {
        prepared.rebuild_kept(options.clone())?;
        Ok(Self {
            bash: prepared.engine.locate(Runtime::Bash)?,
            environment: Startup::new(&prepared)?.variables,
            proxy: None,
            has_installers: false,
            prepared,
            options,
        })
    }

    /// The sandbox.
    pub fn sandbox(&self) -> &PreparedSandbox {
        &self.prepared
    }

    /// The options that the sandbox was built with.
    pub fn options(&self) -> &KeptOptions {
        &self.options
    }

    /// Sets what later commands find. Processes that are running go on.
    pub fn provision(&mut self, provisions: &ShellResources<'_>) -> Result<()> {
        let mut startup = Startup::new(&self.prepared)?;
        let root = self.prepared.root_seen();
        for (name, folder) in provisions.variables {
            match *folder {
                layout::TMP => startup.set(name, self.prepared.tmp_seen()),
                _ => startup.set(name, root.join(folder)),
            }
        }
        if let [only] = provisions.skills {
            for name in ["CLAUDE_SKILL_DIR", "SKILL_DIR", "SKILL_ROOT"] {
                startup.set(name, root.join(layout::KEPT_SKILLS).join(only.as_str()));
            }
        }
        for (name, value) in FAIL_AT_ONCE {
            startup.set(name, value);
        }
        let mut path = vec![
            startup.folder().join("bin"),
            startup.folder().join(NODE_PROGRAMS),
        ];
        if let Ok(python) = self.prepared.engine.locate(Runtime::Python) {
            self.provide_python(&python, provisions, &mut startup)?;
        }
        let programs = provisions.environments.iter();
        path.extend(programs.map(|folder| folder.join(PYTHON_PACKAGES).join("bin")));
        path.extend(std::env::split_paths(&self.prepared.path));
        let prefix = root.join(layout::HOME).join(USER_PREFIX);
        path.push(prefix.join("bin"));
        startup.set("npm_config_prefix", prefix);
        path.retain(|folder| !folder.to_string_lossy().contains(':'));
        startup.set("PATH", std::env::join_paths(path).map_err(Error::internal)?);
        super::tools::wrap_chromium(&mut startup)?;
        self.provide_node(provisions, &mut startup)?;
        self.provide_hosts(provisions, &mut startup)?;
        self.environment = startup.variables;
        Ok(())
    }

    fn provide_python(
        &self,
        python: &Path,
        provisions: &ShellResources<'_>,
        startup: &mut Startup,
    ) -> Result<()> {
        // A link would hide a virtual environment, which Python finds by the path it is started with.
        startup.write_program("bin/python", &wrapper(&[python]))?;
        let root = self.prepared.root_seen();
        let skills = provisions.skills.iter();
        let skills: Vec<_> = skills
            .map(|name| root.join(layout::KEPT_SKILLS).join(name.as_str()))
            .collect();
        let packages = provisions.environments.iter();
        let packages: Vec<_> = packages
            .map(|folder| folder.join(PYTHON_PACKAGES))
            .collect();
        put_on_pythons_path(startup, &skills, &packages)?;
        // A command that sets PYTHONPATH itself, as many skills say to, still finds them this way.
        if let Some(minor) = python_minor(python) {
            let site = format!("lib/python3.{minor}/site-packages");
            let installed = root.join(layout::HOME).join(USER_PREFIX).join(&site);
            // Skills import from there too. These come last, so that no script hides a package.
            let scripts = Vec::from_iter(skills.iter().map(|folder| folder.join("scripts")));
            let lines = skills
                .iter()
                .chain(&packages)
                .chain([&installed])
                .chain(&scripts)
                .map(|folder| format!("{}\n", folder.display()));
            let lines = String::from_iter(lines);
            let name = format!("user/{site}/workspace.pth");
            startup.write(&name, lines.as_bytes())?;
            // A Python that is built as a framework, as Homebrew's and Xcode's are, looks here instead.
            if cfg!(target_os = "macos") {
                startup.write(
                    "user/lib/python/site-packages/workspace.pth",
                    lines.as_bytes(),
                )?;
            }
            startup.set("PYTHONUSERBASE", root.join(layout::LAUNCH).join("user"));
        }
        Ok(())
    }

    /// Node looks for `node_modules` in each folder above a module, for `import` as well as for
    /// `require`. The root's has a link to each package of every environment.
    fn provide_node(
        &mut self,
        provisions: &ShellResources<'_>,
        startup: &mut Startup,
    ) -> Result<()> {
        let inner = Path::new(layout::LAUNCH).join(NODE_PACKAGES);
        let links = self.options.root.join(&inner);
        remove_tree(&links)?;
        for environment in provisions.environments {
            link_packages(&environment.join(NODE_PACKAGES), &links)?;
        }
        let mut programs = BTreeMap::new();
        if let Ok(node) = self.prepared.engine.locate(Runtime::Node) {
            let environments = provisions.environments.iter().rev();
            programs.extend(environments.flat_map(|folder| node_programs(folder, &node)));
        }
        for (name, words) in &programs {
            startup.write_program(&format!("{NODE_PROGRAMS}/{name}"), &wrapper(words))?;
        }
        if !provisions.environments.is_empty() {
            let bun = programs.get("bun").and_then(|words| words.last());
            installers::provide(&self.prepared.engine, startup, bun.map(PathBuf::as_path))?;
            self.has_installers = true;
        }
        let top = self.options.root.join(layout::NODE_MODULES);
        if if_found(top.symlink_metadata())
            .at("read the metadata of", &top)?
            .is_none()
        {
            symlink(&inner, &top).at("create", &top)?;
        }
        startup.set("NODE_PATH", self.prepared.root_seen().join(inner));
        if self.prepared.tier() != Tier::Namespaces {
            startup.preload_in_node("interfaces.cjs", include_bytes!("startup/interfaces.cjs"))?;
        }
        Ok(())
    }

    fn provide_hosts(
        &mut self,
        provisions: &ShellResources<'_>,
        startup: &mut Startup,
    ) -> Result<()> {
        if provisions.hosts.is_empty() {
            return Ok(());
        }
        let (worker, address) = match self.proxy.take() {
            Some(proxy) => (proxy.worker, Some(proxy.address)),
            None => ((provisions.start_proxy)()?, None),
        };
        let grant = NetworkGrant {
            hosts: provisions.hosts,
            proxy: &worker,
            settings: provisions.network,
        };
        let address = match address {
            Some(address) => grant.renew().map(|_| address)?,
            None => grant.serve(&self.prepared)?,
        };
        let keys = Vec::from_iter(provisions.keys.iter().map(|key| key.bound.clone()));
        let authority = match keys.is_empty() {
            true => String::new(),
            false => skillhost_sources::net::bind_keys(&worker, keys)?,
        };
        grant.announce(&address, &authority, startup)?;
        for key in provisions.keys {
            startup.set(&key.name, &key.bound.placeholder);
        }
        let names = Vec::from_iter(provisions.hosts.iter().map(HostName::as_str));
        startup.set("SKILLHOST_HOSTS", names.join(" "));
        self.proxy = Some(Proxy {
            hosts: provisions.hosts.to_vec(),
            worker,
            address,
        });
        Ok(())
    }

    /// The host names that were reached and refused since this was last called.
    pub fn take_traffic(&mut self) -> Result<ProxyReport> {
        let Some(proxy) = &self.proxy else {
            return Ok(ProxyReport::default());
        };
        let report = skillhost_sources::net::renew_proxy(&proxy.worker, &proxy.hosts);
        report.inspect_err(|_| self.proxy = None)
    }

    /// Whether the sandbox has a proxy for granted host names.
    pub fn has_proxy(&mut self) -> bool {
        self.proxy.take_if(|proxy| !proxy.worker.is_alive());
        self.proxy.is_some()
    }

    /// Writes the stand-ins for installers, if `program` may be the first to use one.
    pub fn prepare_for(&mut self, program: ShellProgram<'_>) -> Result<()> {
        let may_install = match program {
            ShellProgram::Command(text) => installers::may_be_used_by(text),
            ShellProgram::Interactive { .. } => true,
        };
        if may_install && !self.has_installers {
            installers::provide(
                &self.prepared.engine,
                &mut Startup::new(&self.prepared)?,
                None,
            )?;
            self.has_installers = true;
        }
        Ok(())
    }

    /// Starts bash in the folder `directory` of the root.
    #[expect(clippy::disallowed_methods, reason = "only the gate makes a `Shell`")]
    pub fn start(
        &self,
        program: ShellProgram<'_>,
        directory: &Path,
        timeout: Duration,
        streams: Streams,
    ) -> Result<Command> {
        let mut environment = self.environment.clone();
        let arguments = match program {
            ShellProgram::Command(text) => ["-c", "--", text].to_vec(),
            ShellProgram::Interactive { terminal } => {
                environment.push(("TERM".to_owned(), terminal.into()));
                environment.push(("PS1".to_owned(), r"workspace:\W\$ ".into()));
                ["--norc", "-i"].to_vec()
            }
        };
        let launch = Launch {
            program: self.bash.clone(),
            arguments: arguments.into_iter().map(Into::into).collect(),
            directory: self.prepared.root_seen().join(directory),
            environment,
            timeout,
        };
        self.prepared.start(&launch, streams)
    }
}

/// Fails unless bash can be given `text` as a command.
pub fn check_command(text: &str) -> Result<()> {
    let fault = match text {
        _ if text.trim().is_empty() => "is empty".to_owned(),
        _ if text.contains('\0') => "has a NUL character in it".to_owned(),
        _ if text.len() > MAX_COMMAND_BYTES => format!("is over {MAX_COMMAND_BYTES} bytes long"),
        _ => return Ok(()),
    };
    let hint =
        "Give a command for bash. Write long text or a script to a file first, and run that.";
    Err(Error::invalid(format!("the command {fault}"), hint))
}

/// A script that starts the program `words`, with its own arguments after them.
pub(super) fn wrapper(words: &[impl AsRef<Path>]) -> Vec<u8> {
    let quoted = words.iter().map(|word| {
        format!(
            "'{}' ",
            word.as_ref().to_string_lossy().replace('\'', r"'\''")
        )
    });
    format!("#!/bin/sh\nexec {}\"$@\"\n", String::from_iter(quoted)).into_bytes()
}

/// Links each package of the folder `packages` into `links`, unless that has one of its name.
fn link_packages(packages: &Path, links: &Path) -> Result<()> {
    for name in names_in(packages)? {
        let link = links.join(&name);
        fs::create_dir_all(links).at("create", links)?;
        fs::set_permissions(links, fs::Permissions::from_mode(0o755)).at("create", links)?;
        if name.starts_with('@') {
            link_packages(&packages.join(name), &link)?;
        } else if link.symlink_metadata().is_err() {
            symlink(packages.join(name), &link).at("create", &link)?;
        }
    }
    Ok(())
}
