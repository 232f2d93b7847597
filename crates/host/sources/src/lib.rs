//! Where packages come from: the network, sources and archives, each through a worker.

pub mod net;
pub mod package;
pub mod source;
