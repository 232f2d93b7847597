//! The operations, the gate, and the supervisor with its actors. It knows no interface.

pub mod actors;
pub mod approvals;
mod backoff;
mod batch;
mod cache;
pub mod call;
pub mod caller;
pub mod card;
pub mod catalog;
pub mod core;
mod gate;
pub mod ops;
pub mod switch;
pub mod tasks;
pub mod wording;
mod workers;
