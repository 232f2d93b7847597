//! The operations, the gate, and the supervisor with its actors. It knows no interface.

pub mod actors;
pub mod approvals;
mod backoff;
mod cache;
pub mod call;
pub mod caller;
pub mod card;
pub mod catalog;
pub mod core;
pub mod gate;
pub mod ops;
mod staging;
pub mod switch;
pub mod tasks;
#[cfg(test)]
mod tests;
pub mod wording;
mod workers;
pub mod workspaces;
