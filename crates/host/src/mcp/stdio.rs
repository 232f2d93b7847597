//! Messages on standard input, one to a line. Unlike rmcp's own reader, it answers a line that it cannot parse.

use std::{fmt, io};

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::RoleServer;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, Empty};
use tokio::task::JoinHandle;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// `receive` is cancelled whenever there is something to send, so all of its progress is kept here.
pub struct Lines<R, W: AsyncWrite> {
    input: BufReader<R>,
    /// The line so far. Of an overlong one, only one byte more than the limit is kept.
    line: Vec<u8>,
    output: AsyncRwTransport<RoleServer, Empty, W>,
    /// The answer to the last bad line, which is written before another is read.
    refusal: Option<JoinHandle<io::Result<()>>>,
}

impl<R: AsyncRead + Send + Unpin, W: AsyncWrite + Send + Unpin + 'static> Lines<R, W> {
    pub fn new(input: R, output: W) -> Self {
        Self {
            input: BufReader::new(input),
            line: Vec::new(),
            output: AsyncRwTransport::new(tokio::io::empty(), output),
            refusal: None,
        }
    }

    /// `None` at the end of the input.
    async fn next_line(&mut self) -> Option<Vec<u8>> {
        loop {
            let available = self.input.fill_buf().await.ok()?;
            if available.is_empty() {
                return Some(std::mem::take(&mut self.line)).filter(|last| !last.is_empty());
            }
            let end = memchr::memchr(b'\n', available);
            let length = end.unwrap_or(available.len());
            let room = DEFAULT_MAX_LINE_LENGTH + 1 - self.line.len();
            self.line.extend_from_slice(&available[..length.min(room)]);
            self.input.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Some(std::mem::take(&mut self.line));
            }
        }
    }
}

impl<R, W> Transport<RoleServer> for Lines<R, W>
where
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusal) = &mut self.refusal {
                let written = refusal.await;
                self.refusal = None;
                written.ok()?.ok()?;
            }
            let line = self.next_line().await?;
            let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
            let error = match parse(text) {
                Ok(message) => return Some(message),
                Err(_) if text.trim_ascii().is_empty() => continue,
                Err(error) => error,
            };
            let envelope = Envelope::of(text);
            if envelope.is_response && envelope.id.is_some() {
                // Whoever waits for this response gets the error instead.
                return Some(ClientJsonRpcMessage::error(error, envelope.id));
            }
            if !envelope.is_notification() && !envelope.is_response {
                let answer = ServerJsonRpcMessage::error(error, envelope.id);
                self.refusal = Some(tokio::spawn(self.output.send(answer)));
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}

fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, ErrorData> {
    if line.len() > DEFAULT_MAX_LINE_LENGTH {
        let message = format!("the message is over {DEFAULT_MAX_LINE_LENGTH} bytes long");
        return Err(ErrorData::invalid_request(message, None));
    }
    serde_json::from_slice(line).map_err(|cause| match cause.is_data() {
        true => ErrorData::invalid_request("this is not a JSON-RPC message of MCP", None),
        false => ErrorData::parse_error(format!("the message cannot be parsed: {cause}"), None),
    })
}

/// The top-level members of a bad message, as far as it can be read. Values that are skipped may hold a lone
/// surrogate, a number out of range, or any depth.
#[derive(Default)]
struct Envelope {
    id: Option<RequestId>,
    has_id: bool,
    has_method: bool,
    is_response: bool,
    is_whole: bool,
}

impl Envelope {
    fn of(line: &[u8]) -> Self {
        let mut envelope = Self::default();
        let read = serde_json::Deserializer::from_slice(line).deserialize_map(&mut envelope);
        envelope.is_whole = read.is_ok();
        envelope.is_response &= !envelope.has_method;
        envelope
    }

    fn is_notification(&self) -> bool {
        self.is_whole && self.has_method && !self.has_id
    }
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            self.has_method |= key == "method";
            self.is_response |= key == "result" || key == "error";
            if key == "id" {
                self.has_id = true;
                self.id = members.next_value()?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
