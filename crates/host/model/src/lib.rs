//! Ids, records and plain settings, with the small file and thread helpers that every layer uses.

pub mod actor_name;
pub mod codes;
pub mod durable;
pub mod files;
pub mod ids;
pub mod keys;
pub mod locks;
pub mod parallel;
pub mod percent;
pub mod redact;
pub mod secrets;
pub mod settings;
