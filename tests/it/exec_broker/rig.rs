//! A scratch machine for one test: a home, a state folder, one skill, and an engine.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use skillhost_model::redact::Redactor;
use skillhost_model::settings::{ExecSettings, RunLimits, SandboxChoice};
use skillhost_sandbox as sandbox;
use skillhost_sandbox::{
    ExecCode, KEPT_FILES, NetworkGrant, PreparedSandbox, RunContents, RunOutcome, RunSpec, Runtime,
    SandboxFactory, SandboxResult, SecretVariable, Status, StoredSkill, Tier,
};
use skillhost_shared::protocol::{Protocol, exec::Exec};
use skillhost_shared::worker::Worker;
use skillhost_shared::{Digest, Result, SkillFile, SkillName};
use tempfile::TempDir;

use crate::support::packages::Tree;
use crate::support::workspace::{SKILL, Workspace};
use crate::support::world::World;
use crate::support::{programs, skip, world};

/// What the broker is led to believe about the kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kernel {
    /// The truth.
    Real,
    /// The kernel has no user namespaces, and at most this version of Landlock.
    Older(u32),
    /// The kernel has user namespaces, and no Landlock.
    WithoutLandlock,
}

/// Both Linux tiers, and the weaker one as it is on Linux 6.8, and on 6.2 in Docker.
pub fn each_tier(test: impl Fn(&mut Rig)) {
    for (choice, kernel) in [
        (SandboxChoice::Namespaces, Kernel::Real),
        (SandboxChoice::Landlock, Kernel::Real),
        (SandboxChoice::Auto, Kernel::Older(4)),
        (SandboxChoice::Auto, Kernel::Older(3)),
    ] {
        with_rig(choice, kernel, &test);
    }
}

/// Both Linux tiers on this kernel.
pub fn both_tiers(test: impl Fn(&mut Rig)) {
    for choice in [SandboxChoice::Namespaces, SandboxChoice::Landlock] {
        with_rig(choice, Kernel::Real, &test);
    }
}

/// Whichever tier this machine has.
pub fn any_tier(test: impl FnOnce(&mut Rig)) {
    with_rig(SandboxChoice::Auto, Kernel::Real, test);
}

pub fn with_rig(choice: SandboxChoice, kernel: Kernel, test: impl FnOnce(&mut Rig)) {
    let mut rig = Rig::new(choice, kernel);
    match rig.engine().prepare(rig.broker()) {
        Err(error) if error.is(ExecCode::SandboxUnavailable) => skip(&format!("a tier: {error}")),
        prepared => {
            rig.tier = prepared.unwrap().tier();
            println!("in {} on {kernel:?}", rig.tier);
            test(&mut rig);
        }
    }
}

/// What a run is given beside its script.
#[derive(Default)]
pub struct Extras<'a> {
    pub arguments: &'a [&'a str],
    pub timeout: Option<Duration>,
    pub hosts: Option<NetworkGrant<'a>>,
    pub secrets: &'a [SecretVariable],
    pub environment: Option<&'a Path>,
}

pub struct Rig {
    pub tier: Tier,
    pub settings: ExecSettings,
    pub limits: RunLimits,
    folder: TempDir,
    programs: PathBuf,
    name: SkillName,
    store: PathBuf,
    files: Vec<SkillFile>,
}

impl Rig {
    pub fn new(sandbox: SandboxChoice, kernel: Kernel) -> Self {
        // Not hidden, so that a model may name what is in it.
        let folder = TempDir::with_prefix("rig-").unwrap();
        let store = folder.path().join("state/store/demo");
        fs::create_dir_all(&store).unwrap();
        fs::create_dir(folder.path().join("home")).unwrap();
        let programs = match kernel {
            Kernel::Real => programs().to_owned(),
            Kernel::Older(abi) => older_kernel(folder.path(), abi),
            Kernel::WithoutLandlock => older_kernel(folder.path(), 0),
        };
        let settings = ExecSettings {
            sandbox,
            ..ExecSettings::default()
        };
        let name = "demo".parse().unwrap();
        let limits = RunLimits::DEFAULT;
        Self {
            tier: Tier::None,
            settings,
            limits,
            folder,
            programs,
            name,
            store,
            files: Vec::new(),
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Writes a file of the scratch machine, and gives its path.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Adds a file to the skill, or replaces one.
    pub fn add(&mut self, path: &str, content: &str) -> &mut Self {
        self.write(&format!("state/store/demo/{path}"), content);
        self.files.retain(|file| file.path.as_str() != path);
        let size = content.len() as u64;
        let sha256 = Digest::of(content);
        let executable = content.starts_with("#!");
        self.files.push(SkillFile {
            path: path.parse().unwrap(),
            size,
            sha256,
            executable,
        });
        self
    }

    pub fn skill(&self) -> StoredSkill<'_> {
        StoredSkill {
            modified_hint: "Install it again.",
            name: &self.name,
            folder: &self.store,
            files: &self.files,
        }
    }

    pub fn engine(&self) -> SandboxFactory {
        SandboxFactory::new(
            self.settings.clone(),
            self.limits,
            &self.path("state"),
            Some(&self.path("home")),
        )
    }

    pub fn broker(&self) -> Worker<Exec> {
        Worker::spawn(&self.programs).unwrap()
    }

    pub fn prepare(&self) -> PreparedSandbox {
        self.engine().prepare(self.broker()).unwrap()
    }

    /// Whether the machine has `runtime`. If not, the test says that it skips.
    pub fn has(&self, runtime: Runtime) -> bool {
        self.engine()
            .interpreter(runtime)
            .inspect_err(|_| skip(&runtime.to_string()))
            .is_ok()
    }

    pub fn start(
        &self,
        prepared: PreparedSandbox,
        script: &str,
        extras: &Extras<'_>,
    ) -> SandboxResult {
        let script = self
            .engine()
            .script(self.skill(), &script.parse().unwrap(), prepared.tier())
            .unwrap();
        self.start_approved(prepared, &script, extras)
    }

    pub fn start_approved(
        &self,
        prepared: PreparedSandbox,
        script: &sandbox::Script,
        extras: &Extras<'_>,
    ) -> SandboxResult {
        let keep_in = self.path("state/run");
        let _ = fs::remove_dir_all(&keep_in);
        let job = RunSpec {
            contents: RunContents {
                skill: self.skill(),
                script,
                environment: extras.environment,
                has_hosts: extras.hosts.is_some(),
            },
            arguments: &extras
                .arguments
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>(),
            inputs: &[],
            histories: &[],
            timeout: extras.timeout.unwrap_or(Duration::from_secs(120)),
            hosts: extras.hosts,
            secrets: extras.secrets,
            redactor: &Redactor::default(),
            returned_output_bytes: self.limits.returned_output_bytes,
            counts_escapes: false,
            keep_in: &keep_in,
        };
        sandbox::run(prepared, &job, None)
    }

    pub fn try_run(&self, script: &str, extras: &Extras<'_>) -> Result<RunOutcome> {
        self.start(self.prepare(), script, extras).outcome
    }

    /// Runs `source` as the skill's `script`.
    pub fn run(&mut self, script: &str, source: &str, extras: &Extras<'_>) -> RunOutcome {
        self.add(script, source).try_run(script, extras).unwrap()
    }

    pub fn python(&mut self, source: &str, arguments: &[&str]) -> RunOutcome {
        self.run(
            "scripts/main.py",
            source,
            &Extras {
                arguments,
                ..Extras::default()
            },
        )
    }

    /// What the skill's Python script prints as a command of a workspace, in the same tier and kernel.
    pub fn in_a_workspace(&self, arguments: &[&str]) -> String {
        let world = World::new().with_broker(&self.programs.join(Exec::BINARY));
        world.configure(&format!("[exec]\nsandbox = \"{}\"\n", self.tier));
        let source = fs::read(self.store.join("scripts/main.py")).unwrap();
        world.install(&Tree::skill(SKILL).file("main.py", source));
        let command = format!("python $SKILLS/{SKILL}/main.py {}", arguments.join(" "));
        Workspace::open(&world, serde_json::json!({})).printed(&command)
    }

    /// The skill's Python script, with no sandbox and no broker.
    pub fn bare(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.engine().interpreter(Runtime::Python).unwrap().path);
        command
            .arg(self.store.join("scripts/main.py"))
            .args(arguments)
            .current_dir(self.path("home"));
        command.stdin(Stdio::null());
        command
    }

    /// The last run's kept file at `path`.
    pub fn kept(&self, path: &str) -> String {
        fs::read_to_string(self.path("state/run").join(KEPT_FILES).join(path)).unwrap()
    }
}

/// The standard output of a run that must have exited with 0.
#[track_caller]
pub fn printed(outcome: &RunOutcome) -> &str {
    assert_eq!(
        (outcome.status, outcome.exit_code),
        (Status::Exited, Some(0)),
        "{outcome:#?}"
    );
    outcome.stdout.trim_end()
}

/// Waits for what a loaded machine may take a while over.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    world::eventually(what, || holds().then_some(()));
}

/// The processes that have `word` among their arguments.
pub fn processes_with(word: &str) -> Vec<nix::unistd::Pid> {
    let has_word = |entry: &fs::DirEntry| {
        fs::read(entry.path().join("cmdline")).is_ok_and(|line| {
            line.split(|byte| *byte == 0)
                .any(|part| part == word.as_bytes())
        })
    };
    let found = fs::read_dir("/proc").unwrap().flatten().filter(has_word);
    found
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .map(nix::unistd::Pid::from_raw)
        .collect()
}

/// A folder whose broker is the real one, started with `older_kernel.c` preloaded.
fn older_kernel(folder: &Path, abi: u32) -> PathBuf {
    static LIBRARY: OnceLock<Vec<u8>> = OnceLock::new();
    let source = folder.join("older_kernel.c");
    let library = folder.join("older_kernel.so");
    let compiled = LIBRARY.get_or_init(|| {
        fs::write(&source, include_str!("older_kernel.c")).unwrap();
        assert!(
            Command::new("cc")
                .args(["-shared", "-fPIC", "-o"])
                .args([&library, &source])
                .status()
                .unwrap()
                .success()
        );
        fs::read(&library).unwrap()
    });
    fs::write(&library, compiled).unwrap();
    let real = programs().join(Exec::BINARY);
    let draft = folder.join("wrapper");
    let wrapper = folder.join(Exec::BINARY);
    fs::write(
        &draft,
        format!("#!/bin/sh\nLANDLOCK_ABI={abi} LD_PRELOAD={library:?} exec {real:?}\n"),
    )
    .unwrap();
    // A file that this process wrote may still be open in another test's child, and could not be started.
    assert!(
        Command::new("cp")
            .args([&draft, &wrapper])
            .status()
            .unwrap()
            .success()
    );
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    folder.to_owned()
}
