//! Leases on skills, across processes: exclusive for a change, shared for a run.
//!
//! Each name stands for one byte of one file, so a thousand leases need one descriptor, and the
//! kernel frees those of a killed host. Such locks belong to the process, so its own are counted here.

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use skillhost_shared::{Digest, Error, IoContext, Result};

use super::SkillKey;
use crate::codes::Code;
use crate::settings::Settings;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Change,
    Run,
}

#[derive(Default)]
struct Table {
    file: Option<File>,
    /// For each locked byte, what it is held for and by how many.
    held: HashMap<i64, (Purpose, usize)>,
}

/// This process's leases. It outlives a restart of the registry actor, as the leases do.
#[derive(Clone, Default)]
pub struct Leases(Arc<Mutex<Table>>);

/// Held until dropped.
#[must_use]
pub struct Lease {
    leases: Leases,
    bytes: Vec<i64>,
}

impl Leases {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leases every skill in `keys`, or none. It never waits.
    pub fn take(&self, settings: &Settings, keys: &[SkillKey], purpose: Purpose) -> Result<Lease> {
        let mut lease = Lease { leases: self.clone(), bytes: Vec::new() };
        let one_at_a_time = settings.limits.one_operation_at_a_time;
        for key in keys.iter().take(if one_at_a_time { 1 } else { usize::MAX }) {
            let (byte, purpose) = if one_at_a_time { (0, Purpose::Change) } else { (byte_of(key), purpose) };
            if !self.table().hold(settings, byte, purpose)? {
                let cause = match purpose {
                    _ if one_at_a_time => "another install, uninstall or run is in progress".to_owned(),
                    Purpose::Change => format!("{} is running or being changed", key.name),
                    Purpose::Run => format!("{} is being changed", key.name),
                };
                return Err(Error::new(
                    Code::Busy,
                    cause,
                    "Nothing was done. Ask again when that has ended; disabling a skill stops its runs.",
                ));
            }
            lease.bytes.push(byte);
        }
        Ok(lease)
    }
}

impl Table {
    fn hold(&mut self, settings: &Settings, byte: i64, purpose: Purpose) -> Result<bool> {
        if let Some((held_for, holders)) = self.held.get_mut(&byte) {
            let shared = (*held_for, purpose) == (Purpose::Run, Purpose::Run);
            *holders += usize::from(shared);
            return Ok(shared);
        }
        let file = match self.file.take() {
            Some(file) => file,
            None => super::open_lock(&settings.places, "leases")?,
        };
        let kind = if purpose == Purpose::Run { libc::F_RDLCK } else { libc::F_WRLCK };
        match set_lock(self.file.insert(file), byte, kind as _) {
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
            locked => {
                locked.doing("take a lease")?;
                self.held.insert(byte, (purpose, 1));
                Ok(true)
            }
        }
    }

    fn release(&mut self, byte: i64) {
        match (self.held.get_mut(&byte), &self.file) {
            (Some((_, holders @ 2..)), _) => *holders -= 1,
            (Some(_), Some(file)) => {
                let _ = set_lock(file, byte, libc::F_UNLCK as _);
                self.held.remove(&byte);
            }
            _ => {}
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut table = self.leases.table();
        self.bytes.iter().for_each(|byte| table.release(*byte));
    }
}

fn set_lock(file: &File, byte: i64, kind: libc::c_short) -> nix::Result<()> {
    let range = libc::flock { l_type: kind, l_whence: libc::SEEK_SET as _, l_start: byte, l_len: 1, l_pid: 0 };
    fcntl(file, FcntlArg::F_SETLK(&range)).map(drop)
}

/// Sixty bits of a hash that every build computes alike.
fn byte_of(key: &SkillKey) -> i64 {
    let digest = Digest::of(format!("{}\n{}", key.name, key.project_column()));
    i64::from_str_radix(&format!("{digest:.15}"), 16).expect("a digest is hexadecimal") + 1
}
