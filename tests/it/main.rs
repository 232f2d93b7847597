//! Tests through the real binaries, against servers of their own on loopback.

mod exec_broker;
mod fetch_worker;
mod support;
mod unpack_worker;
