//! Tests through the real binaries, against servers of their own on loopback.

mod agent;
mod catalog;
mod cli;
mod console;
mod exec_broker;
mod fetch_worker;
mod lifecycle;
mod mcp;
mod resilience;
mod support;
mod unpack_worker;
