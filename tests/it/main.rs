//! Tests through the real binaries, against servers of their own on loopback.

mod cli;
mod exec_broker;
mod fetch_worker;
mod mcp;
mod resilience;
mod support;
mod unpack_worker;
