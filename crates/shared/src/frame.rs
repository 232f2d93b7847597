//! Length-prefixed bincode frames on a Unix socket, with descriptors attached.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Serialize, de::DeserializeOwned};

/// The largest frame. Bulk data travels as descriptors instead.
pub const MAX_FRAME_BYTES: usize = 16 << 20;
/// As many descriptors as a kernel attaches to one message, so that none is ever received unseen.
const MAX_DESCRIPTORS: usize = 255;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));
const PREFIX_BYTES: usize = size_of::<u32>();

/// bincode allocates a declared length before it reads, so it needs the limit too.
fn encoding() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<MAX_FRAME_BYTES>()
}

fn malformed(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

fn check_length(length: usize) -> io::Result<usize> {
    if length > MAX_FRAME_BYTES {
        return Err(malformed(format_args!(
            "a frame of {length} bytes is over the limit of {MAX_FRAME_BYTES}"
        )));
    }
    Ok(length)
}

/// One message as a frame: its length as four little-endian bytes, then its body.
pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; PREFIX_BYTES];
    let length = bincode::serde::encode_into_std_write(message, &mut frame, encoding())
        .map_err(malformed)?;
    frame[..PREFIX_BYTES].copy_from_slice(&(check_length(length)? as u32).to_le_bytes());
    Ok(frame)
}

/// The message that fills a frame's body.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    match bincode::serde::decode_from_slice(body, encoding()).map_err(malformed)? {
        (message, used) if used == body.len() => Ok(message),
        _ => Err(malformed("a frame has bytes after its message")),
    }
}

/// Reads the next frame of a file of frames, or `None` at its end.
pub fn read<T: DeserializeOwned>(from: &mut impl io::BufRead) -> io::Result<Option<T>> {
    if from.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut prefix = [0; PREFIX_BYTES];
    from.read_exact(&mut prefix)?;
    read_body(from, prefix).map(Some)
}

fn read_body<T: DeserializeOwned>(
    mut from: impl Read,
    prefix: [u8; PREFIX_BYTES],
) -> io::Result<T> {
    let mut body = vec![0; check_length(u32::from_le_bytes(prefix) as usize)?];
    from.read_exact(&mut body)?;
    decode(&body)
}

/// One end of a socket pair that sends `Out` and receives `In`. The other end has them swapped.
pub struct Channel<Out, In> {
    socket: UnixStream,
    messages: PhantomData<fn(Out) -> In>,
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    /// Wraps a connected stream socket.
    pub fn new(socket: UnixStream) -> Self {
        Self {
            socket,
            messages: PhantomData,
        }
    }

    /// This channel, with the message types of the next phase.
    pub fn retype<NextOut, NextIn>(self) -> Channel<NextOut, NextIn> {
        Channel {
            socket: self.socket,
            messages: PhantomData,
        }
    }

    /// The socket, for time limits and polling. Nothing is buffered, so polling it is exact.
    pub fn socket(&self) -> &UnixStream {
        &self.socket
    }

    /// Sends a message with copies of `descriptors`.
    pub fn send(&self, message: &Out, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let frame = encode(message)?;
        let mut sent = 0;
        if !descriptors.is_empty() {
            let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
                return Err(malformed("a message has too many descriptors"));
            }
            let data = [IoSlice::new(&frame)];
            sent =
                retry_on_intr(|| sendmsg(&self.socket, &data, &mut control, SendFlags::empty()))?;
        }
        (&self.socket).write_all(&frame[sent..])
    }

    /// Receives a message and its descriptors, or `None` once the other end has closed.
    /// A frame that is too long or does not decode fails with [`io::ErrorKind::InvalidData`].
    pub fn recv(&self) -> io::Result<Option<(In, Vec<OwnedFd>)>> {
        let mut prefix = [0; PREFIX_BYTES];
        let (filled, descriptors) = receive_with_descriptors(&self.socket, &mut prefix)?;
        if filled == 0 {
            return Ok(None);
        }
        (&self.socket).read_exact(&mut prefix[filled..])?;
        Ok(Some((read_body(&self.socket, prefix)?, descriptors)))
    }
}

fn receive_with_descriptors(
    from: &UnixStream,
    into: &mut [u8],
) -> io::Result<(usize, Vec<OwnedFd>)> {
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut data = [IoSliceMut::new(into)];
    let received = retry_on_intr(|| recvmsg(from, &mut data, &mut control, flags))?;
    // The kernel drops the descriptors that this process has no room for.
    if received.flags.contains(ReturnFlags::CTRUNC) {
        return Err(rustix::io::Errno::MFILE.into());
    }
    let mut descriptors = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            descriptors.extend(rights);
        }
    }
    #[cfg(not(target_os = "linux"))]
    for descriptor in &descriptors {
        rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)?;
    }
    Ok((received.bytes, descriptors))
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use proptest::prelude::*;

    use super::*;

    fn pair() -> (Channel<String, String>, Channel<String, String>) {
        let (left, right) = UnixStream::pair().unwrap();
        (Channel::new(left), Channel::new(right))
    }

    #[test]
    fn descriptors_stay_with_their_message() {
        let (left, right) = pair();
        let (mut reader, writer) = io::pipe().unwrap();
        left.send(&"plain".into(), &[]).unwrap();
        left.send(&"with a pipe".into(), &[writer.as_fd()]).unwrap();
        drop((left, writer));
        assert_eq!(right.recv().unwrap().unwrap().1.len(), 0);
        let (message, mut descriptors) = right.recv().unwrap().unwrap();
        std::fs::File::from(descriptors.remove(0))
            .write_all(message.as_bytes())
            .unwrap();
        assert_eq!(io::read_to_string(&mut reader).unwrap(), "with a pipe");
        assert!(right.recv().unwrap().is_none());
    }

    #[test]
    fn an_oversized_frame_is_refused_before_its_body_arrives() {
        let (left, right) = pair();
        left.socket()
            .write_all(&(MAX_FRAME_BYTES as u32 + 1).to_le_bytes())
            .unwrap();
        assert_eq!(right.recv().unwrap_err().kind(), io::ErrorKind::InvalidData);
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn a_frame_decodes_whole_or_not_at_all(message: Vec<String>, cut: prop::sample::Index) {
            let frame = encode(&message).unwrap();
            prop_assert_eq!(read(&mut &frame[..]).unwrap(), Some(message));
            let cut = 1 + cut.index(frame.len() - 1);
            prop_assert!(read::<Vec<String>>(&mut &frame[..cut]).is_err());
        }
    }
}
