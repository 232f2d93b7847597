//! A worker's confinement on Linux: no privileges, Landlock, and a seccomp allow-list.

use std::collections::BTreeMap;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use nix::sys::{prctl, resource::Resource};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

pub use super::sys::drop_capabilities;
use super::{Confinement, limit, unconfined};
use crate::Result;

/// What any Rust process needs to compute on the descriptors that it already has.
const BASE_CALLS: &[i64] = &[
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_readv,
    libc::SYS_writev,
    libc::SYS_pread64,
    libc::SYS_pwrite64,
    libc::SYS_recvmsg,
    libc::SYS_sendmsg,
    libc::SYS_recvfrom,
    libc::SYS_sendto,
    libc::SYS_lseek,
    libc::SYS_close,
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_futex,
    libc::SYS_sched_yield,
    libc::SYS_getrandom,
    libc::SYS_clock_gettime,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_sigaltstack,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_restart_syscall,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// The system calls that a worker may make. Any other fails with `ENOSYS`, on which libraries
/// fall back to an older call where they have one.
pub struct AllowedCalls(BTreeMap<i64, Vec<SeccompRule>>);

impl AllowedCalls {
    /// The base list and `more`, with any arguments.
    pub fn new(more: &[i64]) -> Self {
        let calls = BASE_CALLS
            .iter()
            .chain(more)
            .map(|call| (*call, Vec::new()));
        // Debug builds check that a descriptor is open before they close it.
        Self(calls.collect()).when(libc::SYS_fcntl, &[(1, u32::MAX, libc::F_GETFD as u32)])
    }

    /// Also allows `call` when, for each `(index, mask, value)`, that argument under the mask has that value.
    #[must_use]
    pub fn when(mut self, call: i64, arguments: &[(u8, u32, u32)]) -> Self {
        let condition = |&(index, mask, value): &(u8, u32, u32)| {
            SeccompCondition::new(
                index,
                SeccompCmpArgLen::Dword,
                SeccompCmpOp::MaskedEq(mask.into()),
                value.into(),
            )
        };
        let rule = arguments
            .iter()
            .map(condition)
            .collect::<Result<_, _>>()
            .and_then(SeccompRule::new);
        self.0
            .entry(call)
            .or_default()
            .push(rule.expect("a rule names at least one of the six arguments"));
        self
    }

    fn apply(self) -> Result<(), seccompiler::Error> {
        let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
        let filter = SeccompFilter::new(
            self.0,
            refuse,
            SeccompAction::Allow,
            std::env::consts::ARCH.try_into()?,
        )?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    }
}

/// Confines this process, which must still have one thread, to reading `readable` and making `calls`.
pub fn confine(readable: &[&str], calls: AllowedCalls) -> Result<Confinement> {
    limit(Resource::RLIMIT_CORE, 0)?;
    prctl::set_no_new_privs().map_err(|cause| unconfined("no-new-privileges", cause))?;
    drop_capabilities().map_err(|cause| unconfined("an empty capability set", cause))?;
    let mut layers = vec!["no-new-privileges".to_owned()];
    if restrict_files(readable).map_err(|cause| unconfined("Landlock", cause))? {
        layers.push("landlock".to_owned());
    }
    calls
        .apply()
        .map_err(|cause| unconfined("seccomp", cause))?;
    layers.push("seccomp".to_owned());
    Ok(Confinement(layers))
}

/// False where the kernel has no Landlock.
fn restrict_files(readable: &[&str]) -> Result<bool, landlock::RulesetError> {
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V6))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}
