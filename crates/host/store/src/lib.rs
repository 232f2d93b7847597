//! What is kept: the registry, the audit logs, past runs and a project's lock file.

pub mod audit;
pub mod database;
pub mod history;
pub mod lockfile;
pub mod registry;
pub mod reserve;
