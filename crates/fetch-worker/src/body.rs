//! Reading a body under limits of size and time.

use std::io::{self, Write};
use std::time::Duration;

use flate2::write::MultiGzDecoder;
use reqwest::Response;
use skillhost_shared::protocol::fetch::{FetchCode, timed_out};
use skillhost_shared::text::shorten;
use skillhost_shared::{Error, Result};

use crate::client::{broken, explain};
use crate::head;

/// Passes on at most `room` bytes, and fails once it is offered more.
struct Bounded<'a, W> {
    to: W,
    room: &'a mut u64,
    overflowed: &'a mut bool,
}

impl<W: Write> Write for Bounded<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if *self.room == 0 && !bytes.is_empty() {
            *self.overflowed = true;
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let written = self
            .to
            .write(&bytes[..(bytes.len() as u64).min(*self.room) as usize])?;
        *self.room -= written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

/// A body in a coding that was asked for.
pub struct Body {
    response: Response,
    gzipped: bool,
}

impl Body {
    pub fn new(response: Response, gzip_asked: bool) -> Result<Self> {
        match head::encoding(response.headers()).as_deref() {
            None => Ok(Self {
                response,
                gzipped: false,
            }),
            Some("gzip" | "x-gzip") if gzip_asked => Ok(Self {
                response,
                gzipped: true,
            }),
            Some(coding) => Err(Error::new(
                FetchCode::EncodingRefused,
                format!(
                    "{} sent a `{}` body, which was not asked for",
                    host(&response),
                    shorten(coding, 40)
                ),
                "The server must send the file as it is. Download it another way and install the local file.",
            )),
        }
    }

    /// Decodes the body into `to`, taking each byte from `room`. True if there was more than that.
    pub async fn copy(
        mut self,
        to: impl Write,
        room: &mut u64,
        idle_time: Duration,
    ) -> Result<bool> {
        let host = host(&self.response);
        let mut overflowed = false;
        let mut bounded = Bounded {
            to,
            room,
            overflowed: &mut overflowed,
        };
        let copied = if self.gzipped {
            let mut decoder = MultiGzDecoder::new(bounded);
            let pumped = self.pump(&mut decoder, &host, idle_time).await;
            pumped.and_then(|()| decoder.try_finish().map_err(|cause| broken(&host, &cause)))
        } else {
            self.pump(&mut bounded, &host, idle_time).await
        };
        if overflowed {
            Ok(true)
        } else {
            copied.map(|()| false)
        }
    }

    async fn pump(&mut self, to: &mut impl Write, host: &str, idle_time: Duration) -> Result<()> {
        loop {
            let next = tokio::time::timeout(idle_time, self.response.chunk()).await;
            let next = next.map_err(|_| timed_out(host, "sent nothing for", idle_time))?;
            let Some(chunk) = next.map_err(|cause| explain(host, cause))? else {
                return Ok(());
            };
            to.write_all(&chunk).map_err(|cause| broken(host, &cause))?;
        }
    }
}

fn host(response: &Response) -> String {
    response.url().host_str().unwrap_or_default().to_owned()
}
