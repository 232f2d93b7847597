//! The skillhost process that has the network and no files.

mod address;
mod body;
mod client;
mod confine;
mod dns;
mod endpoint;
mod get;
mod head;
mod network;
mod proxy;
mod session;
mod tls;

use skillhost_shared::{IoContext, protocol::fetch::Fetch, worker};

/// The entry point.
pub fn main() -> std::process::ExitCode {
    worker::main::<Fetch, _>(
        || {
            // This runtime starts no thread. It is built first because it needs a Unix socket pair.
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .doing("start a runtime")?;
            let system = session::System {
                roots: tls::SystemRoots::load(),
                dns: dns::SystemDns::load(),
            };
            Ok((confine::confine()?, (runtime, system)))
        },
        |channel, (runtime, system)| runtime.block_on(session::serve(channel, system)),
    )
}
