//! Third-party packages: planned, shown, then fetched into one store by a sandbox that reaches only the index.

mod bytecode;
mod declared;
mod environment;
mod fetch;
mod files;
mod install;
mod plan;
mod programs;
mod spec;
mod store;

pub use bytecode::compile_bytecode;
pub use declared::{WantedPackages, is_among};
pub use environment::{Environment, Package};
pub use install::{DependencyJob, Installation, install_dependencies, install_shared};
pub use plan::{DependencyPlan, Installer};
pub use programs::node_programs;
pub use store::{Collected, PackageStore, SharedEnvironment};
