//! Any text as a source, a URL and a host name: what parses is remote, plain HTTPS, and parses back from how it is shown.
#![no_main]

use skillhost_shared::{HostName, HttpsUrl};
use skillhost_sources::source::Source;

fn check_url(url: &HttpsUrl) {
    let whole = url.expose();
    assert_eq!(
        (
            whole.scheme(),
            whole.port(),
            whole.username(),
            whole.password()
        ),
        ("https", None, "", None)
    );
    assert!(
        !url.to_string()
            .contains(|c: char| !c.is_ascii_graphic() || "?#".contains(c))
    );
    assert_eq!(whole.as_str().parse().as_ref(), Ok(url));
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    text.parse().iter().for_each(check_url);
    if let Ok(host) = text.parse::<HostName>() {
        assert_eq!(
            format!("https://{host}/")
                .parse::<HttpsUrl>()
                .unwrap()
                .host_name(),
            Some(host)
        );
    }
    let Ok(source) = Source::remote(text) else {
        return;
    };
    assert_eq!(source.local_path(), None);
    let url = source
        .url()
        .expect("a remote source has a URL, which decides on its download card");
    check_url(&url);
    if url.expose().query().is_none() {
        assert_eq!(Source::remote(&source.to_string()), Ok(source));
    }
});
