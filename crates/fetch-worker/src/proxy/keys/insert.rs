//! Puts a key in its placeholder's stead, in the one place of a request that the key is bound to.

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::HeaderMap;
use hyper::header::{Entry, HeaderValue};
use skillhost_shared::protocol::fetch::{BoundKey, KeyPlace};
use url::{Url, form_urlencoded};

pub fn insert_key(key: &BoundKey, url: &mut Url, headers: &mut HeaderMap) {
    match &key.place {
        KeyPlace::Header(name) => {
            if let Ok(Entry::Occupied(mut header)) = headers.try_entry(name.as_str())
                && let Some(filled) = in_header(key, header.get())
            {
                header.insert(filled);
            }
        }
        KeyPlace::Query(name) => {
            let filled = url.query().map(|query| in_query(key, name, query));
            url.set_query(filled.as_deref());
        }
    }
}

fn in_header(key: &BoundKey, value: &HeaderValue) -> Option<HeaderValue> {
    let fill = |text: &str| {
        let (before, after) = text.split_once(&key.placeholder)?;
        Some([before, key.value.expose(), after].concat())
    };
    let text = value.to_str().ok()?;
    let in_basic = || {
        let (scheme, token) = text.split_once(' ')?;
        let token = scheme.eq_ignore_ascii_case("basic").then(|| token.trim())?;
        let login = String::from_utf8(BASE64_STANDARD.decode(token).ok()?).ok()?;
        Some(format!(
            "{scheme} {}",
            BASE64_STANDARD.encode(fill(&login)?)
        ))
    };
    fill(text).or_else(in_basic)?.try_into().ok()
}

/// Every other parameter stays byte for byte.
fn in_query(key: &BoundKey, name: &str, query: &str) -> String {
    let fill = |pair: &str| {
        let (found, value) = form_urlencoded::parse(pair.as_bytes()).next()?;
        let (written_name, _) = pair.split_once('=')?;
        let encoded = form_urlencoded::byte_serialize(key.value.expose().as_bytes());
        (found == name && value == key.placeholder)
            .then(|| format!("{written_name}={}", String::from_iter(encoded)))
    };
    let pairs = query
        .split('&')
        .map(|pair| fill(pair).unwrap_or_else(|| pair.to_owned()));
    Vec::from_iter(pairs).join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inserted(place: KeyPlace, query: &str, authorization: &str) -> (String, String) {
        let key = BoundKey {
            host: "a.example".parse().unwrap(),
            placeholder: "HELD".into(),
            value: "k+y/1".to_owned().into(),
            place,
        };
        let mut url = Url::parse(&format!("https://a.example/HELD?{query}")).unwrap();
        let mut headers = HeaderMap::new();
        headers.insert("authorization", authorization.parse().unwrap());
        headers.insert("x-other", "HELD".parse().unwrap());
        insert_key(&key, &mut url, &mut headers);
        assert!(url.path() == "/HELD" && headers["x-other"] == "HELD");
        let authorization = headers["authorization"].to_str().unwrap();
        (url.query().unwrap().into(), authorization.into())
    }

    #[test]
    fn a_key_goes_into_its_header_alone() {
        let basic = |login: &str| format!("Basic {}", BASE64_STANDARD.encode(login));
        for (given, sent) in [
            ("Bearer HELD".to_owned(), "Bearer k+y/1".to_owned()),
            ("Token token=HELD".into(), "Token token=k+y/1".into()),
            ("Basic HELD".into(), "Basic k+y/1".into()),
            (basic("me:HELD"), basic("me:k+y/1")),
            (basic("HELD:"), basic("k+y/1:")),
            ("Bearer mine".into(), "Bearer mine".into()),
        ] {
            let place = KeyPlace::Header("Authorization".into());
            assert_eq!(
                inserted(place, "key=HELD", &given),
                ("key=HELD".into(), sent)
            );
        }
    }

    #[test]
    fn a_key_goes_into_its_parameter_alone() {
        let query = "q=HELD&a=%7e+b&key=HELD&key=xHELD&x=1;key=HELD";
        let sent = "q=HELD&a=%7e+b&key=k%2By%2F1&key=xHELD&x=1;key=HELD";
        let place = KeyPlace::Query("key".into());
        assert_eq!(inserted(place, query, "HELD"), (sent.into(), "HELD".into()));
    }
}
