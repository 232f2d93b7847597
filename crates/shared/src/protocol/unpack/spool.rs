//! Positional access to a file that several readers share, so that none moves another's place.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use super::Span;

const CHUNK_BYTES: u64 = 128 << 10;

impl Span {
    /// A reader of this part of `file`. It fails if the file ends first.
    pub fn reader(self, file: &File) -> impl Read + '_ {
        SpanReader { file, rest: self }
    }

    /// This part of `file`.
    pub fn read(self, file: &File) -> io::Result<Vec<u8>> {
        let mut content = vec![0; self.size as usize];
        file.read_exact_at(&mut content, self.offset)?;
        Ok(content)
    }

    /// Writes this part of `file` to `to`, in few system calls and little memory.
    pub fn copy(self, file: &File, mut to: impl Write) -> io::Result<()> {
        let mut buffer = vec![0; self.size.min(CHUNK_BYTES) as usize];
        for done in (0..self.size).step_by(CHUNK_BYTES as usize) {
            let chunk = &mut buffer[..(self.size - done).min(CHUNK_BYTES) as usize];
            file.read_exact_at(chunk, self.offset + done)?;
            to.write_all(chunk)?;
        }
        Ok(())
    }
}

struct SpanReader<'a> {
    file: &'a File,
    rest: Span,
}

impl Read for SpanReader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let wanted = self.rest.size.min(into.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        match self.file.read_at(&mut into[..wanted], self.rest.offset)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            read => {
                self.rest = Span {
                    offset: self.rest.offset + read as u64,
                    size: self.rest.size - read as u64,
                };
                Ok(read)
            }
        }
    }
}

/// Fills a spool file from its start, one content after another.
pub struct SpoolWriter {
    end: u64,
    buffer: Vec<u8>,
}

/// Which side of a copy failed: a bad source spoils one file, but a full disk spoils the job.
#[derive(Debug)]
pub enum CopyFault {
    /// The source could not be read.
    Read(io::Error),
    /// The spool could not be written.
    Write(io::Error),
}

impl Default for SpoolWriter {
    fn default() -> Self {
        Self {
            end: 0,
            buffer: vec![0; CHUNK_BYTES as usize],
        }
    }
}

impl SpoolWriter {
    /// Appends all of `content` to `spool`. After a failure the space is used again.
    pub fn append(&mut self, spool: &File, mut content: impl Read) -> Result<Span, CopyFault> {
        let mut span = Span {
            offset: self.end,
            size: 0,
        };
        loop {
            let read = match content.read(&mut self.buffer) {
                Ok(0) => break,
                Ok(read) => read,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                Err(cause) => return Err(CopyFault::Read(cause)),
            };
            spool
                .write_all_at(&self.buffer[..read], span.offset + span.size)
                .map_err(CopyFault::Write)?;
            span.size += read as u64;
        }
        self.end += span.size;
        Ok(span)
    }
}
