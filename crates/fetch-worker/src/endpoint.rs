//! The owner's model endpoint: the one place for POST, a key and plain HTTP.

use std::time::Duration;

use reqwest::{Method, header};
use skillhost_shared::protocol::fetch::{
    EndpointUrl, FetchCode, FetchReply, HttpVersions, MAX_MODEL_BYTES, Secret, timed_out,
};
use skillhost_shared::text::human_size;
use skillhost_shared::{Error, Result};

use crate::body::Body;
use crate::client::Client;
use crate::head;
use crate::network::HTTPS_PORT;

pub struct Endpoint {
    pub url: EndpointUrl,
    pub key: Option<Secret>,
}

impl Endpoint {
    /// Gives whatever the server answers. A redirect is not followed, so the key goes nowhere else.
    pub async fn post(&self, client: &Client, json: String, time: Duration) -> Result<FetchReply> {
        let exchange = tokio::time::timeout(time, self.exchange(client, json, time)).await;
        exchange.map_err(|_| timed_out(&self.url, "did not answer in", time))?
    }

    async fn exchange(&self, client: &Client, json: String, time: Duration) -> Result<FetchReply> {
        let url = self.url.expose();
        let port = url.port_or_known_default().unwrap_or(HTTPS_PORT);
        let destination = client
            .network()
            .locate_owners(url.host_str().unwrap_or_default(), port)
            .await?;
        let response = client
            .send(
                Method::POST,
                url,
                destination,
                HttpVersions::Http1,
                |mut request| {
                    if let Some(key) = &self.key {
                        request = request.bearer_auth(key.expose());
                    }
                    request
                        .header(header::CONTENT_TYPE, "application/json")
                        .header(header::ACCEPT_ENCODING, "identity")
                        .body(json)
                },
            )
            .await?;
        let head = head::of(&response, None);
        let mut answer = Vec::new();
        if Body::new(response, false)?
            .copy(&mut answer, &mut (MAX_MODEL_BYTES as u64), time)
            .await?
        {
            return Err(Error::new(
                FetchCode::DownloadTooLarge,
                format!(
                    "the answer from {} is over {}",
                    self.url,
                    human_size(MAX_MODEL_BYTES as u64)
                ),
                "Check that agent.url names an OpenAI-compatible endpoint.",
            ));
        }
        Ok(FetchReply::Whole(head, answer))
    }
}
