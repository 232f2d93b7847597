//! A skill's third-party packages: planned, shown, then installed in a sandbox that reaches only the index.

mod declared;
mod environment;
mod install;
mod plan;
mod spec;

pub use environment::{Environment, Package, node_programs};
pub use install::{DependencyJob, install_dependencies};
pub use plan::{DependencyPlan, Installer};
