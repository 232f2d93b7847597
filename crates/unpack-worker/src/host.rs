//! The worker's end of its conversation with the host.

use std::fs::File;

use skillhost_shared::protocol::unpack::{Reply, Request, Unpack};
use skillhost_shared::worker::HostChannel;
use skillhost_shared::{Error, IoContext, Result};

pub struct Host(pub HostChannel<Unpack>);

impl Host {
    pub fn send(&self, reply: &Reply) -> Result<()> {
        self.0.send(reply, &[]).doing("answer the host")
    }

    /// The next request and its files. A host that has gone has called the job off.
    pub fn recv(&self) -> Result<(Request, Vec<File>)> {
        let (request, descriptors) = self.0.recv().doing("read a request")?.ok_or_else(Error::cancelled)?;
        Ok((request, descriptors.into_iter().map(File::from).collect()))
    }
}

pub fn out_of_turn() -> Error {
    Error::internal("the unpack worker got a request out of turn")
}
