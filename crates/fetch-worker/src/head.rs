//! What is kept of an answer's headers.

use std::time::{Duration, SystemTime};

use reqwest::{Response, StatusCode, header::HeaderMap};
use skillhost_shared::HttpsUrl;
use skillhost_shared::protocol::fetch::{Head, MAX_HEADER_BYTES, Validators};

pub fn of(response: &Response, redirected_to: Option<HttpsUrl>) -> Head {
    let headers = response.headers();
    let owned = |name| text(headers, name).map(str::to_owned);
    Head {
        redirected_to,
        status: response.status().as_u16(),
        length: response
            .content_length()
            .filter(|_| encoding(headers).is_none()),
        content_type: owned("content-type"),
        validators: Validators {
            etag: owned("etag"),
            last_modified: owned("last-modified"),
        },
        retry_after: retry_after(response.status(), headers, SystemTime::now()),
        rate_remaining: rate_remaining(headers),
    }
}

/// The content codings of the body, in lower case, unless it is plain.
pub fn encoding(headers: &HeaderMap) -> Option<String> {
    let values = headers.get_all("content-encoding").iter();
    let codings = values.map(|value| {
        String::from_utf8_lossy(value.as_bytes())
            .trim()
            .to_lowercase()
    });
    let codings: Vec<_> = codings
        .filter(|coding| !matches!(coding.as_str(), "" | "identity"))
        .collect();
    (!codings.is_empty()).then(|| codings.join(", "))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)?
        .to_str()
        .ok()
        .filter(|value| value.len() <= MAX_HEADER_BYTES)
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    text(headers, name)?.parse().ok()
}

fn rate_remaining(headers: &HeaderMap) -> Option<u64> {
    number(headers, "x-ratelimit-remaining").or_else(|| number(headers, "ratelimit-remaining"))
}

/// `Retry-After` is a delay or a date, `RateLimit-Reset` a delay, and `X-RateLimit-Reset` seconds since 1970.
fn retry_after(status: StatusCode, headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let delay = |name| number(headers, name).map(Duration::from_secs);
    let until = |time: SystemTime| time.duration_since(now).unwrap_or_default();
    let asked = delay("retry-after").or_else(|| {
        httpdate::parse_http_date(text(headers, "retry-after")?)
            .ok()
            .map(until)
    });
    // Servers name the reset time on every answer, so by itself it asks for no pause.
    let is_used_up =
        rate_remaining(headers).map_or(status == StatusCode::TOO_MANY_REQUESTS, |left| left == 0);
    if asked.is_some() || !is_used_up {
        return asked;
    }
    delay("ratelimit-reset").or_else(|| {
        SystemTime::UNIX_EPOCH
            .checked_add(delay("x-ratelimit-reset")?)
            .map(until)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_ask_for_a_pause_is_understood() {
        let pause = |headers: &[(&str, &str)]| {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(100);
            retry_after(StatusCode::TOO_MANY_REQUESTS, &headers, now).map(|pause| pause.as_secs())
        };
        assert_eq!(
            pause(&[("retry-after", "7"), ("ratelimit-reset", "9")]),
            Some(7)
        );
        assert_eq!(
            pause(&[("retry-after", "Thu, 01 Jan 1970 00:02:00 GMT")]),
            Some(20)
        );
        assert_eq!(pause(&[("ratelimit-reset", "9")]), Some(9));
        assert_eq!(
            pause(&[("x-ratelimit-reset", "160"), ("x-ratelimit-remaining", "0")]),
            Some(60)
        );
        assert_eq!(
            pause(&[("x-ratelimit-reset", "160"), ("x-ratelimit-remaining", "5")]),
            None
        );
        assert_eq!(
            pause(&[
                ("x-ratelimit-reset", "18446744073709551615"),
                ("retry-after", "soon")
            ]),
            None
        );
    }
}
