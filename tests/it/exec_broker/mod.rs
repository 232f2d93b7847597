//! The exec broker over its real IPC, and `host::sandbox` over a real broker.

#![cfg(target_os = "linux")]

mod broker;
mod compatibility;
mod containment;
mod dependencies;
mod grants;
mod lasting;
mod lifetime;
mod limits;
mod outputs;
mod rig;
mod scripts;
