//! Every limit, under both presets. docs/reference/configuration.md says what each one bounds.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillhost_shared::protocol::unpack::PackageLimits;

use crate::settings::{FetchLimits, RunLimits};

const RUN: RunLimits = RunLimits::DEFAULT;
const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
/// No sum of two limits can overflow, and no time can leave the calendar.
const LARGEST: i64 = 1 << 44;
const LONGEST_SECONDS: i64 = 365 * 24 * 3600;

macro_rules! limits {
    ($($name:ident: $kind:ty = $default:expr $(, strict $strict:expr)?;)*) => {
        /// The `[limits]` table.
        #[derive(Debug, Clone, Copy, Serialize, Deserialize)]
        pub struct Limits {
            $(#[doc = concat!("`limits.", stringify!($name), "`.")] pub $name: $kind,)*
            /// The limits on a package, which the unpack worker applies.
            #[serde(flatten)]
            pub package: PackageLimits,
        }

        impl Limits {
            /// The `default` preset.
            pub const DEFAULT: Self = Self { $($name: $default,)* package: PackageLimits::DEFAULT };
            /// The `strict` preset.
            pub const STRICT: Self = Self { $($($name: $strict,)?)* package: PackageLimits::STRICT, ..Self::DEFAULT };
        }
    };
}

limits! {
    redirects: u8 = 4;
    text_read_bytes: u64 = 256 * KIB;
    text_read_seconds: u64 = 20;
    download_bytes: u64 = 256 * MIB, strict 8 * MIB;
    download_idle_seconds: u64 = 20;
    download_seconds: u64 = 600, strict 20;
    catalog_bytes: u64 = 512 * MIB;
    staged_packages: u64 = 8;
    staged_seconds: u64 = 600;
    text_page_bytes: u64 = 24 * KIB;
    run_seconds: u64 = RUN.default_time.as_secs();
    run_most_seconds: u64 = RUN.max_time.as_secs();
    dependencies_seconds: u64 = RUN.dependency_time.as_secs();
    returned_output_bytes: u64 = RUN.returned_output_bytes;
    kept_output_bytes: u64 = RUN.kept_output_bytes, strict RunLimits::STRICT.kept_output_bytes;
    kept_files: u64 = RUN.kept_files, strict RunLimits::STRICT.kept_files;
    kept_file_bytes: u64 = RUN.kept_file_bytes, strict RunLimits::STRICT.kept_file_bytes;
    kept_bytes: u64 = RUN.kept_bytes, strict RunLimits::STRICT.kept_bytes;
    run_memory_bytes: u64 = RUN.memory_bytes;
    run_processes: u64 = RUN.processes;
    run_disk_bytes: u64 = RUN.disk_bytes;
    plain_runs_only: bool = false, strict true;
    command_seconds: u64 = 600;
    command_most_seconds: u64 = 3600;
    command_wait_seconds: u64 = 45;
    command_output_bytes: u64 = 256 * MIB;
    workspace_memory_bytes: u64 = 4 * GIB;
    workspace_processes: u64 = 1024;
    workspace_disk_bytes: u64 = 4 * GIB;
    workspace_files: u64 = 200_000;
    workspace_idle_seconds: u64 = 1800;
    workspaces_at_once: u64 = 8;
    history_bytes: u64 = GIB;
    runs_at_once: u64 = 8, strict 1;
    pending_approvals: u64 = 64;
    approval_seconds: u64 = 600;
    quick_decline_seconds: u64 = 1;
    dialog_seconds: u64 = 45;
    one_operation_at_a_time: bool = false, strict true;
    audit_file_bytes: u64 = 4 * MIB;
    audit_files: u64 = 32;
}

impl Limits {
    /// The `[limits]` table: a preset, and limits by name on top of it.
    pub fn from_table(mut table: toml::Table) -> Result<Self, String> {
        let preset = match table.remove("preset") {
            None => Self::DEFAULT,
            Some(name) if name.as_str() == Some("default") => Self::DEFAULT,
            Some(name) if name.as_str() == Some("strict") => Self::STRICT,
            Some(other) => {
                return Err(format!(
                    "limits.preset is {other}, but must be \"default\" or \"strict\""
                ));
            }
        };
        if table.is_empty() {
            return Ok(preset);
        }
        let mut merged = toml::Table::try_from(preset).map_err(|cause| cause.to_string())?;
        for (name, value) in table {
            let Some(slot) = merged.get_mut(&name) else {
                return Err(format!("there is no limit called `{name}`"));
            };
            let most = match name.as_str() {
                "redirects" => u8::MAX.into(),
                _ if name.ends_with("_seconds") => LONGEST_SECONDS,
                _ => LARGEST,
            };
            *slot = match (slot.is_bool(), value) {
                (true, value @ toml::Value::Boolean(_)) => value,
                (true, value) => {
                    return Err(format!(
                        "limits.{name} is {value}, but must be true or false"
                    ));
                }
                (false, toml::Value::Integer(number)) if (0..=most).contains(&number) => {
                    number.into()
                }
                (false, value) => {
                    return Err(format!(
                        "limits.{name} is {value}, but must be a whole number from 0 to {most}"
                    ));
                }
            };
        }
        merged
            .try_into()
            .map_err(|cause: toml::de::Error| cause.message().to_owned())
    }

    /// The limits that apply to a run.
    pub fn run(&self) -> RunLimits {
        RunLimits {
            default_time: Duration::from_secs(self.run_seconds),
            max_time: Duration::from_secs(self.run_most_seconds),
            dependency_time: Duration::from_secs(self.dependencies_seconds),
            returned_output_bytes: self.returned_output_bytes,
            counts_escapes: false,
            kept_output_bytes: self.kept_output_bytes,
            kept_files: self.kept_files,
            kept_file_bytes: self.kept_file_bytes,
            kept_bytes: self.kept_bytes,
            memory_bytes: self.run_memory_bytes,
            processes: self.run_processes,
            disk_bytes: self.run_disk_bytes,
            strict: self.plain_runs_only,
        }
    }

    /// The limits that apply to fetching.
    pub fn fetch(&self) -> FetchLimits {
        FetchLimits {
            redirects: self.redirects,
            text_bytes: self.text_read_bytes,
            text_time: Duration::from_secs(self.text_read_seconds),
            download_bytes: self.download_bytes,
            idle_time: Duration::from_secs(self.download_idle_seconds),
            download_time: Duration::from_secs(self.download_seconds),
            catalog_bytes: self.catalog_bytes,
            skill_files: self.package.skill_files as usize,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Limits, String> {
        Limits::from_table(text.parse().unwrap())
    }

    #[test]
    fn a_limit_by_name_changes_only_itself() {
        let limits = parse("preset = 'strict'\nskill_files = 7\nruns_at_once = 2").unwrap();
        assert_eq!(
            (
                limits.package.skill_files,
                limits.runs_at_once,
                limits.download_bytes
            ),
            (7, 2, 8 * MIB)
        );
    }

    #[test]
    fn a_wrong_limit_is_named() {
        for (text, named) in [
            ("skil_files = 1", "skil_files"),
            ("run_seconds = -1", "run_seconds"),
            ("kept_bytes = '1M'", "kept_bytes"),
            ("preset = 'x'", "preset"),
        ] {
            assert!(parse(text).unwrap_err().contains(named), "{text}");
        }
    }

    #[test]
    fn the_manual_gives_every_limit() {
        let manual = std::fs::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../../docs/reference/configuration.md"
        ))
        .unwrap();
        for name in toml::Table::try_from(Limits::DEFAULT).unwrap().keys() {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
