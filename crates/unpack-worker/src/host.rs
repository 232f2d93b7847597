//! The worker's end of its conversation with the host.

use std::fs::File;
use std::io::{BufWriter, Write};

use skillhost_shared::protocol::unpack::{Unpack, UnpackReply, UnpackRequest};
use skillhost_shared::worker::HostChannel;
use skillhost_shared::{Error, IoContext, Result, frame};

const ANSWERING: &str = "answer the host";
const REPLY_BUFFER_BYTES: usize = 32 << 10;

pub struct Host(pub HostChannel<Unpack>);

impl Host {
    pub fn send(&self, reply: &UnpackReply) -> Result<()> {
        self.0.send(reply, &[]).doing(ANSWERING)
    }

    /// Sends `replies` several at a time, since waking the host can take longer than making one.
    pub fn send_all(&self, replies: impl Iterator<Item = Result<UnpackReply>>) -> Result<()> {
        let mut socket = BufWriter::with_capacity(REPLY_BUFFER_BYTES, self.0.socket());
        for reply in replies {
            frame::encode(&reply?)
                .and_then(|frame| socket.write_all(&frame))
                .doing(ANSWERING)?;
        }
        socket.flush().doing(ANSWERING)
    }

    /// The next request and its files. A host that has gone has called the job off.
    pub fn recv(&self) -> Result<(UnpackRequest, Vec<File>)> {
        let (request, descriptors) = self
            .0
            .recv()
            .doing("read a request")?
            .ok_or_else(Error::cancelled)?;
        Ok((request, descriptors.into_iter().map(File::from).collect()))
    }
}

pub fn out_of_turn() -> Error {
    Error::internal("the unpack worker got a request out of turn")
}
