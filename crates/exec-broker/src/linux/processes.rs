//! What /proc tells about a run's processes.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use nix::unistd::Pid;

use crate::disk::BLOCK_BYTES;

/// A process, with the /proc folder of each of its threads.
pub struct Process {
    pub id: Pid,
    pub threads: Vec<PathBuf>,
}

impl Process {
    fn find(id: Pid) -> Self {
        let threads = fs::read_dir(format!("/proc/{id}/task"))
            .into_iter()
            .flatten()
            .flatten();
        Self {
            id,
            threads: threads.map(|thread| thread.path()).collect(),
        }
    }

    fn children(&self) -> Vec<Pid> {
        let lists = self
            .threads
            .iter()
            .filter_map(|thread| fs::read_to_string(thread.join("children")).ok());
        lists
            .flat_map(|list| {
                list.split_whitespace()
                    .flat_map(str::parse)
                    .map(Pid::from_raw)
                    .collect::<Vec<_>>()
            })
            .collect()
    }

    /// The process's memory that no file backs, counting in full the pages that it shares.
    pub fn resident_bytes(&self) -> u64 {
        self.sum("status", ["RssAnon:", "RssShmem:", "VmSwap:"])
            .unwrap_or(0)
    }

    /// The process's memory that no file backs, with shared pages divided among their users. This
    /// takes much longer to find.
    pub fn proportional_bytes(&self) -> u64 {
        self.sum("smaps_rollup", ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])
            .unwrap_or_else(|| self.resident_bytes())
    }

    /// The process's private memory alone, with the pages that a fork left in common divided among
    /// their users.
    pub fn private_bytes(&self) -> u64 {
        self.sum("smaps_rollup", ["Pss_Anon:", "SwapPss:"])
            .or_else(|| self.sum("status", ["RssAnon:", "VmSwap:"]))
            .unwrap_or(0)
    }

    /// The size of the process's mappings, less the private and writable ones.
    pub fn unwritable_or_shared_bytes(&self) -> u64 {
        let all = self.sum("status", ["VmSize:"]).unwrap_or(0);
        all.saturating_sub(self.sum("status", ["VmData:"]).unwrap_or(all))
    }

    /// The text of the process's `maps`, or `None` if that cannot be read.
    pub fn mappings(&self) -> Option<String> {
        for thread in &self.threads {
            match fs::read(thread.join("maps")) {
                Ok(text) if !text.is_empty() => {
                    return Some(String::from_utf8_lossy(&text).into_owned());
                }
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return None,
                _ => {}
            }
        }
        Some(String::new())
    }

    /// A first thread that has exited shows nothing, so any thread will do.
    fn sum<const N: usize>(&self, file: &str, fields: [&str; N]) -> Option<u64> {
        self.threads.iter().find_map(|thread| {
            // A process's name is in there, and need not be UTF-8.
            let text = fs::read(thread.join(file)).ok()?;
            let text = String::from_utf8_lossy(&text);
            let kibibytes = |field| {
                text.lines().find_map(|line| {
                    line.strip_prefix(field)?
                        .split_whitespace()
                        .next()?
                        .parse::<u64>()
                        .ok()
                })
            };
            fields
                .into_iter()
                .map(|field| Some(kibibytes(field)? << 10))
                .sum()
        })
    }
}

/// The descendants of `ancestor`. It stops looking once it knows of more than `enough`.
pub fn descendants(ancestor: Pid, enough: usize) -> Vec<Process> {
    let mut found = Vec::new();
    let mut waiting = Process::find(ancestor).children();
    while found.len() + waiting.len() <= enough
        && let Some(id) = waiting.pop()
    {
        let process = Process::find(id);
        waiting.extend(process.children());
        found.push(process);
    }
    found.extend(waiting.into_iter().map(|id| Process {
        id,
        threads: Vec::new(),
    }));
    found
}

/// The processes of a lasting sandbox's commands: the descendants of the monitors, which are `starter`'s children.
pub fn below_monitors(starter: Pid, enough: usize) -> Vec<Process> {
    let mut found = Vec::new();
    for monitor in Process::find(starter).children() {
        found.extend(descendants(monitor, enough.saturating_sub(found.len())));
    }
    found
}

/// The parent of a process, or of the process that a thread belongs to.
pub fn parent(id: Pid) -> Option<Pid> {
    let status = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The name before these fields can hold anything.
    let fields = status.rsplit(|byte| *byte == b')').next()?;
    let parent = str::from_utf8(fields).ok()?.split_whitespace().nth(1)?;
    parent.parse().ok().map(Pid::from_raw)
}

/// The process that `thread` belongs to.
pub fn process_of(thread: Pid) -> Option<Pid> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let id = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
    id.trim().parse().ok().map(Pid::from_raw)
}

/// The size of the files that `processes` hold open though they have no name any more.
pub fn unnamed_file_bytes(processes: &[Process]) -> u64 {
    let tables = processes
        .iter()
        .filter_map(|process| fs::read_dir(process.threads.last()?.join("fd")).ok());
    let open = tables
        .flatten()
        .flatten()
        .filter_map(|descriptor| fs::metadata(descriptor.path()).ok());
    let unnamed = open.filter(|file| file.is_file() && file.nlink() == 0);
    unnamed
        .map(|file| (file.ino(), file.blocks() * BLOCK_BYTES))
        .collect::<HashMap<_, _>>()
        .values()
        .sum()
}

/// How many threads the whole machine has.
pub fn threads_on_machine() -> io::Result<u64> {
    let load = fs::read_to_string("/proc/loadavg")?;
    let total = load
        .split_once('/')
        .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    total.ok_or_else(|| io::ErrorKind::InvalidData.into())
}
