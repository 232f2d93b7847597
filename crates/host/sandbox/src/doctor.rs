//! What `doctor` says about running scripts on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_model::settings::SandboxChoice;
use skillhost_shared::Error;
use skillhost_shared::protocol::Protocol;
use skillhost_shared::protocol::exec::{Exec, Tier};
use skillhost_shared::worker::Worker;

use super::engine::SandboxFactory;
use super::interpreter::{Interpreter, Runtime, locate};

/// Where version managers put programs, below the home unless absolute. A `*` is any one folder.
#[rustfmt::skip]
const MANAGED: [(&str, &[&str]); 3] = [
    ("python", &[
        ".pyenv/versions/*/bin/python3", ".local/share/uv/python/*/bin/python3", "miniconda3/bin/python3",
        "miniforge3/bin/python3", "anaconda3/bin/python3", "micromamba/envs/*/bin/python3", "/opt/conda/bin/python3",
        "/home/linuxbrew/.linuxbrew/bin/python3",
    ]),
    ("node", &[
        ".nvm/versions/node/*/bin/node", ".local/share/fnm/node-versions/*/installation/bin/node",
        "miniconda3/bin/node", "miniforge3/bin/node", "/opt/conda/bin/node", "/home/linuxbrew/.linuxbrew/bin/node",
    ]),
    ("bash", &["/home/linuxbrew/.linuxbrew/bin/bash"]),
];

/// The state of the sandbox and the interpreters.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Diagnosis {
    /// The tier in force, unless none works.
    pub tier: Option<Tier>,
    /// The version of Landlock that the tier uses, or 0.
    pub landlock_abi: u32,
    /// What the tier does not cover here.
    pub gaps: Vec<&'static str>,
    /// What programs cannot do in the tier here.
    pub limitations: Vec<&'static str>,
    /// The further folders that programs can read.
    pub tool_folders: Vec<PathBuf>,
    /// Why each stronger tier failed.
    pub unavailable: Vec<Unavailable>,
    /// How to get the `namespaces` tier, where it is not in force. It may have several lines.
    pub stronger: Option<String>,
    /// The interpreters that scripts get.
    pub runtimes: Vec<Interpreter>,
    /// Why the others cannot be used.
    pub missing_runtimes: Vec<Error>,
    /// Lines for the `[exec]` table that would use the newest program of each version manager found, and the usual
    /// tool folders.
    pub suggestions: Vec<String>,
}

/// A tier that failed.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Unavailable {
    /// Which, or none if no tier works.
    pub tier: Option<Tier>,
    /// Why the tier is unavailable.
    pub reason: String,
}

impl SandboxFactory {
    /// Has `broker`, whose program is in the folder `programs`, try to build a sandbox. No interpreter is run.
    pub fn diagnose(&self, broker: Worker<Exec>, programs: &Path) -> Diagnosis {
        let found = Runtime::ALL.map(|runtime| self.interpreter(runtime));
        let mut diagnosis = Diagnosis {
            tier: None,
            landlock_abi: 0,
            gaps: Vec::new(),
            limitations: Vec::new(),
            tool_folders: self.settings().tools().cloned().collect(),
            unavailable: Vec::new(),
            stronger: None,
            missing_runtimes: found
                .iter()
                .filter_map(|found| found.clone().err())
                .collect(),
            runtimes: found.into_iter().flatten().collect(),
            suggestions: self.suggestions(),
        };
        match self.prepare(broker) {
            Ok(prepared) => {
                (diagnosis.tier, diagnosis.gaps) = (Some(prepared.tier()), prepared.gaps());
                diagnosis.limitations = prepared.limitations();
                diagnosis.landlock_abi = prepared.sandbox.built.landlock_abi;
                let failed = prepared.skipped.iter();
                diagnosis
                    .unavailable
                    .extend(failed.map(|(tier, why)| Unavailable {
                        tier: Some(*tier),
                        reason: why.to_string(),
                    }));
            }
            Err(error) => diagnosis.unavailable.push(Unavailable {
                tier: None,
                reason: error.to_string(),
            }),
        }
        if cfg!(target_os = "linux") && diagnosis.tier != Some(Tier::Namespaces) {
            let setting = |name: &str| {
                fs::read_to_string(Path::new("/proc/sys").join(name)).unwrap_or_default()
            };
            diagnosis.stronger = Some(remedy(
                self.settings().sandbox,
                &programs.join(Exec::BINARY),
                setting,
            ));
        }
        diagnosis
    }

    /// Why each program that the `[exec]` table names cannot be used.
    pub fn misconfigured(&self) -> Vec<Error> {
        let named = Runtime::ALL
            .into_iter()
            .filter(|runtime| runtime.configured(self.settings()).is_some());
        let uv = self
            .settings()
            .uv
            .as_deref()
            .and_then(|uv| locate("uv", "uv", Some(uv)).err());
        named
            .filter_map(|runtime| self.interpreter(runtime).err())
            .chain(uv)
            .chain(self.missing_tools())
            .collect()
    }

    fn suggestions(&self) -> Vec<String> {
        let settings = self.settings();
        let configured = [&settings.python, &settings.node, &settings.bash];
        let Some(home) = self.home() else {
            return Vec::new();
        };
        let lines =
            MANAGED
                .into_iter()
                .zip(configured)
                .flat_map(|((key, patterns), configured)| {
                    let found = patterns.iter().filter_map(|pattern| newest(home, pattern));
                    let others = found.filter(move |path| configured.as_ref() != Some(path));
                    others.filter_map(move |path| {
                        Some(format!("{key} = {}", toml::Value::from(path.to_str()?)))
                    })
                });
        lines.chain(self.suggest_tools(home)).collect()
    }
}

/// The program that fits `pattern` and has the highest numbers in its folder's name.
fn newest(home: &Path, pattern: &str) -> Option<PathBuf> {
    let Some((versions, program)) = pattern.split_once("/*/") else {
        return Some(home.join(pattern)).filter(|path| path.is_file());
    };
    let installed = fs::read_dir(home.join(versions))
        .ok()?
        .flatten()
        .filter(|entry| entry.path().join(program).is_file());
    let numbers = |entry: &fs::DirEntry| -> Vec<u32> {
        entry
            .file_name()
            .to_string_lossy()
            .split(|c: char| !c.is_ascii_digit())
            .flat_map(str::parse)
            .collect()
    };
    Some(installed.max_by_key(numbers)?.path().join(program))
}

/// `setting` reads a file of /proc/sys.
fn remedy(choice: SandboxChoice, broker: &Path, setting: impl Fn(&str) -> String) -> String {
    let is = |name, value| setting(name).trim() == value;
    if !choice.tiers().contains(&Tier::Namespaces) {
        "Set `sandbox = \"auto\"` under [exec] in the config file.".to_owned()
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        format!(
            "AppArmor keeps programs from making user namespaces. Save this as /etc/apparmor.d/skillhost, then run \
             `sudo apparmor_parser -r /etc/apparmor.d/skillhost`:\n\n\
             abi <abi/4.0>,\ninclude <tunables/global>\n\n\
             profile skillhost {broker:?} flags=(unconfined) {{\n  userns,\n}}\n\n\
             Whoever can replace that program gets the same right, so it is best kept in a folder of root's."
        )
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "Allow user namespaces: `sudo sysctl kernel.unprivileged_userns_clone=1`.".to_owned()
    } else if is("user/max_user_namespaces", "0") {
        "Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`.".to_owned()
    } else {
        "It needs Linux 5.12 or later, user namespaces, and a /proc with nothing masked. \
         Most containers forbid the last two: run skillhost outside the container."
            .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ubuntu_is_given_a_profile_for_the_broker() {
        let ubuntu = |name: &str| {
            if name.contains("apparmor") {
                "1\n"
            } else {
                "15000\n"
            }
            .to_owned()
        };
        let text = remedy(
            SandboxChoice::Namespaces,
            Path::new("/my bin/broker"),
            ubuntu,
        );
        assert!(
            text.contains(
                "profile skillhost \"/my bin/broker\" flags=(unconfined) {\n  userns,\n}"
            ),
            "{text}"
        );
    }

    #[test]
    fn versions_are_compared_as_numbers() {
        let home = tempfile::tempdir().unwrap();
        for version in ["3.9.18", "3.13.0"] {
            fs::create_dir(home.path().join(version)).unwrap();
            fs::write(home.path().join(version).join("python3"), "").unwrap();
        }
        assert_eq!(
            newest(home.path(), "./*/python3"),
            Some(home.path().join("3.13.0/python3"))
        );
    }
}
