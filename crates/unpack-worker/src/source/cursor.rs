//! Reads a file whose descriptor other jobs share.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use skillhost_shared::{IoContext, Result};

/// A ZIP's headers are far apart, so a read after a jump is short. Reading on doubles it.
const FIRST_READ: usize = 512;
const LONGEST_READ: usize = 128 << 10;

/// A buffered reader with a position of its own. Seeking keeps the buffer.
pub struct Cursor {
    file: File,
    size: u64,
    position: u64,
    buffer: Vec<u8>,
    buffer_start: u64,
    buffered: usize,
}

impl Cursor {
    pub fn new(mut file: File) -> Result<Self> {
        // Seeking tells the length without `stat`, which the confinement denies. No reader uses the shared position.
        let size = file.seek(SeekFrom::End(0)).doing(super::READING)?;
        Ok(Self {
            file,
            size,
            position: 0,
            buffer: vec![0; LONGEST_READ],
            buffer_start: 0,
            buffered: 0,
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn position(&self) -> u64 {
        self.position
    }
}

impl BufRead for Cursor {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let buffer_end = self.buffer_start + self.buffered as u64;
        if !(self.buffer_start..buffer_end).contains(&self.position) {
            let wanted = if self.position == buffer_end {
                self.buffered * 2
            } else {
                0
            };
            (self.buffer_start, self.buffered) = (self.position, 0);
            let into = &mut self.buffer[..wanted.clamp(FIRST_READ, LONGEST_READ)];
            self.buffered = self.file.read_at(into, self.position)?;
        }
        Ok(&self.buffer[(self.position - self.buffer_start) as usize..self.buffered])
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount as u64;
    }
}

impl Read for Cursor {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(into)?;
        self.consume(read);
        Ok(read)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(by) => self.size.checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
