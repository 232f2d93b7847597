//! The fetch worker over its real socket, and the host's modules that drive it.

mod endpoint;
mod guards;
mod http2;
mod process;
mod proxy;
mod rechecks;
mod sources;
mod transfers;

use skillhost_model::settings::FetchLimits;
use skillhost_shared::{Result, protocol::fetch::Fetch, worker::Worker};
use skillhost_sources::net::{self, FetchRules, HttpAnswer, Read};

const PAGE: &str = "https://a.example/page";

fn rules() -> FetchRules {
    FetchLimits::default().download()
}

fn answer(worker: &Worker<Fetch>, url: &str, rules: &FetchRules) -> Result<HttpAnswer<Read>> {
    net::read(worker, &url.parse().unwrap(), rules)
}

fn read(worker: &Worker<Fetch>, url: &str, rules: &FetchRules) -> Result<Read> {
    answer(worker, url, rules)?.body()
}

/// The code with which reading `url` fails.
#[track_caller]
fn failure(worker: &Worker<Fetch>, url: &str, rules: &FetchRules) -> String {
    read(worker, url, rules).unwrap_err().code().to_owned()
}
