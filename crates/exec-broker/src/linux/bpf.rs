//! Assembles a seccomp filter. seccompiler has one action for a whole filter, and none that asks a supervisor.

use std::mem::offset_of;

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data,
    sock_filter,
};
use nix::errno::Errno;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(target_arch = "riscv64")]
const ARCHITECTURE: u32 = 0xc000_00f3;

/// The last call that the rules were written for, `set_mempolicy_home_node`. Later ones, and the x32
/// numbers, fail as they would on an older kernel.
const LAST_KNOWN_CALL: u32 = 450;

/// What becomes of a system call.
#[derive(Clone, Copy)]
pub enum FilterAction {
    Allow,
    Fail(Errno),
    /// Returns 0 having done nothing.
    Pretend,
    /// Waits for the keeper's answer.
    Ask,
}

/// A test of the low 32 bits of one argument.
#[derive(Clone, Copy)]
pub struct Test {
    argument: u32,
    mask: u32,
    value: u32,
    equal: bool,
}

impl Test {
    pub fn is(argument: u32, value: i32) -> Self {
        Self::masked(argument, -1, value)
    }

    pub fn masked(argument: u32, mask: i32, value: i32) -> Self {
        Self {
            argument,
            mask: mask as u32,
            value: value as u32,
            equal: true,
        }
    }

    pub fn has_any(argument: u32, bits: i32) -> Self {
        Self {
            equal: false,
            ..Self::masked(argument, bits, 0)
        }
    }
}

/// Rules in order: the first that fits a call decides, and a call that fits none is allowed.
#[derive(Default)]
pub struct FilterRules(Vec<(i64, Vec<Test>, FilterAction)>);

impl FilterRules {
    /// Decides `calls`, whatever their arguments.
    pub fn always(&mut self, calls: &[i64], verdict: FilterAction) {
        self.0
            .extend(calls.iter().map(|call| (*call, Vec::new(), verdict)));
    }

    /// Decides `call` when all of `tests` pass.
    pub fn when(&mut self, call: i64, tests: &[Test], verdict: FilterAction) {
        self.0.push((call, tests.to_vec(), verdict));
    }
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

fn load(offset: usize) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

/// Goes on to the next instruction if the comparison comes out as `wanted`, and otherwise skips some.
fn unless(comparison: u32, value: u32, wanted: bool, skip: usize) -> sock_filter {
    let (jt, jf) = if wanted {
        (0, skip as u8)
    } else {
        (skip as u8, 0)
    };
    sock_filter {
        jt,
        jf,
        ..statement(BPF_JMP | comparison, value)
    }
}

fn decide(verdict: FilterAction) -> sock_filter {
    let action = match verdict {
        FilterAction::Allow => libc::SECCOMP_RET_ALLOW,
        FilterAction::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        FilterAction::Pretend => libc::SECCOMP_RET_ERRNO,
        FilterAction::Ask => libc::SECCOMP_RET_USER_NOTIF,
    };
    statement(BPF_RET, action)
}

/// The program for `rules`. Calls in another architecture's numbering fail.
pub fn assemble(rules: &FilterRules) -> Vec<sock_filter> {
    let load_call = load(offset_of!(seccomp_data, nr));
    let unknown = decide(FilterAction::Fail(Errno::ENOSYS));
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        unless(BPF_JEQ, ARCHITECTURE, false, 1),
        unknown,
    ];
    program.extend([
        load_call,
        unless(BPF_JGT, LAST_KNOWN_CALL, true, 1),
        unknown,
    ]);
    for (call, tests, verdict) in &rules.0 {
        const TEST_LENGTH: usize = 3;
        let reloads = usize::from(!tests.is_empty());
        program.push(unless(
            BPF_JEQ,
            *call as u32,
            true,
            tests.len() * TEST_LENGTH + 1 + reloads,
        ));
        for (later, test) in (0..tests.len()).rev().zip(tests) {
            program.extend([
                load(offset_of!(seccomp_data, args) + test.argument as usize * size_of::<u64>()),
                statement(BPF_ALU | BPF_AND, test.mask),
                unless(BPF_JEQ, test.value, test.equal, later * TEST_LENGTH + 1),
            ]);
        }
        program.push(decide(*verdict));
        program.extend(std::iter::repeat_n(load_call, reloads));
    }
    program.push(decide(FilterAction::Allow));
    program
}
