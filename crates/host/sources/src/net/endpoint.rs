//! A worker bound to the owner's model endpoint.

use std::time::Duration;

use skillhost_model::secrets::can_be_redacted;
use skillhost_shared::protocol::fetch::{Fetch, FetchReply, FetchRequest, MAX_MODEL_BYTES};
use skillhost_shared::text::human_size;
use skillhost_shared::worker::Worker;
use skillhost_shared::{Error, Result};

use super::{EndpointUrl, GRACE, HttpAnswer, HttpStatus, Secret, ask, out_of_turn, prepare};

/// The one URL that a worker posts to.
#[derive(Debug, Clone)]
pub struct Endpoint {
    url: EndpointUrl,
    key: Option<Secret>,
}

impl Endpoint {
    /// Ties a configured `worker` to `url` for good, so it must not go back to a pool. A blank key is no key.
    pub fn bind(worker: &Worker<Fetch>, url: EndpointUrl, key: Option<Secret>) -> Result<Self> {
        let key = key
            .as_ref()
            .map(|key| key.expose().trim())
            .filter(|key| !key.is_empty());
        if key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            let hint = "Set the variable that agent.key_env names to the key alone.";
            return Err(Error::invalid(
                "the model's key has a space or a character that is not ASCII",
                hint,
            ));
        }
        let key = key.map(|key| Secret::from(key.to_owned()));
        prepare(
            worker,
            &FetchRequest::BindModelEndpoint {
                url: url.clone(),
                key: key.clone(),
            },
            &[],
        )?;
        Ok(Self { url, key })
    }

    /// Posts `json` through the bound `worker`, and gives the answer's text. A redirect is a status like any other.
    pub fn post(
        &self,
        worker: &Worker<Fetch>,
        json: String,
        time: Duration,
    ) -> Result<HttpAnswer<String>> {
        if json.len() > MAX_MODEL_BYTES {
            let message = format!(
                "the request to the model is over {}",
                human_size(MAX_MODEL_BYTES as u64)
            );
            return Err(Error::invalid(message, "Start a new conversation."));
        }
        let _request = tracing::debug_span!("request", url = %self.url).entered();
        tracing::debug!("POST of {} bytes", json.len());
        let (head, body) = match ask(
            worker,
            &FetchRequest::Post { json, time },
            &[],
            time.saturating_add(GRACE),
        )? {
            FetchReply::Whole(head, body) if body.len() <= MAX_MODEL_BYTES => (head, body),
            _ => return Err(out_of_turn(worker)),
        };
        tracing::debug!(status = head.status, "received {} bytes", body.len());
        let is_success = (200..300).contains(&head.status);
        let mut text = String::from_utf8_lossy(&body).into_owned();
        // Some servers quote the key back when they refuse it.
        if let Some(key) = self
            .key
            .as_ref()
            .filter(|key| !is_success || can_be_redacted(key.expose()))
        {
            text = text.replace(key.expose(), "[key]");
        }
        if is_success {
            return Ok(HttpAnswer::Body(text));
        }
        Ok(HttpAnswer::Status(Box::new(HttpStatus::new(
            self.url.to_string(),
            false,
            &head,
            text.into_bytes(),
        ))))
    }
}
