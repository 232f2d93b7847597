//! Sandboxes on a root that the host has laid out, and that outlasts them.

use std::path::PathBuf;

use skillhost_shared::Result;
use skillhost_shared::protocol::exec::{Allowance, Blueprint, Exec, Lifetime, RootKind};
use skillhost_shared::worker::Worker;

use super::engine::{PreparedSandbox, SandboxFactory};

/// How a sandbox on a kept root differs from a script's.
#[derive(Debug, Clone)]
pub struct KeptOptions {
    /// The folder, with the names that `layout` lists. The sandbox's user must be able to list all of it.
    pub root: PathBuf,
    /// What the sandbox may read beside the system and the interpreters, by real paths.
    pub extra_readable: Vec<PathBuf>,
    /// What all of the sandbox's commands may use together.
    pub allowance: Allowance,
    /// How many commands the sandbox runs.
    pub lifetime: Lifetime,
    /// Whether the sandbox needs a listener for a proxy.
    pub proxy: bool,
    /// Whether root's commands stay root, without capabilities. Only for trusted programs.
    pub own_user: bool,
}

impl KeptOptions {
    fn apply(self, script: Blueprint) -> Blueprint {
        Blueprint {
            readable: [script.readable, self.extra_readable].concat(),
            root: RootKind::Kept(self.root),
            lifetime: self.lifetime,
            own_user: self.own_user,
            allowance: self.allowance,
            proxy: self.proxy,
            ..script
        }
    }
}

impl SandboxFactory {
    /// Like [`Self::prepare`], on a kept root. It waits for anyone who holds an exclusive `flock` on that.
    pub fn prepare_kept(
        &self,
        broker: Worker<Exec>,
        options: KeptOptions,
    ) -> Result<PreparedSandbox> {
        let tiers = self.settings().sandbox.tiers();
        self.prepare_first(broker, tiers, |blueprint| options.apply(blueprint))
    }
}

impl PreparedSandbox {
    /// Ends this sandbox, and has its broker build one of the same tier on a kept root.
    pub fn rebuild_kept(&mut self, options: KeptOptions) -> Result<()> {
        self.end();
        let script = self.engine.blueprint(self.tier(), &self.engine.programs());
        self.rebuild(options.apply(script))
    }
}
