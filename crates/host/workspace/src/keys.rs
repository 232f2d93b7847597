//! Recognises files that hold a key or a password, by name or by a private key's header.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;

/// Enough for a chain of certificates with its key at the end.
const SEARCHED_BYTES: usize = 16 << 10;
/// Source code that only names a header has no such run of Base64 after it.
const BODY_CHARS: usize = 40;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    ".env", ".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", ".vault-token",
    ".dockercfg", ".s3cfg", ".my.cnf", ".ssh", ".gnupg", ".aws", "credentials", "credentials.json",
    "credentials.toml", "credentials.csv", "client_secret.json", "client_secrets.json", "secrets.json",
    "secrets.yaml", "secrets.yml", "secrets.toml", "service-account.json", "service_account.json",
    "application_default_credentials.json", "token.json", "token.pickle", "kubeconfig", "master.key",
    "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
];
const ENDINGS: &[&str] = &[
    ".p12",
    ".pfx",
    ".jks",
    ".keystore",
    ".kdbx",
    ".ppk",
    ".tfstate",
    ".tfstate.backup",
    ".env",
];
/// An `.env` file with one of these in its name shows the variables without their values.
const SAMPLES: &[&str] = &["example", "sample", "template", "dist", "defaults"];

/// Whether the last name of `path` is one that keys are kept under.
pub fn has_key_name(path: &Path, is_folder: bool) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_ascii_lowercase();
    if is_folder {
        // A folder named `credentials` is usually source code.
        return name.starts_with('.') && NAMES.contains(&&*name);
    }
    if name.split('.').any(|part| SAMPLES.contains(&part)) {
        return false;
    }
    NAMES.contains(&&*name)
        || name.starts_with(".env.")
        || name.starts_with("client_secret_") && name.ends_with(".json")
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether the start of `file` has a private key in it.
pub fn holds_private_key(file: &File) -> io::Result<bool> {
    let mut start = [0; SEARCHED_BYTES];
    let length = file.read_at(&mut start, 0)?;
    Ok(has_private_key(&start[..length]))
}

fn has_private_key(text: &[u8]) -> bool {
    static PEM: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("PRIVATE KEY"));
    static AGE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("AGE-SECRET-KEY-1"));
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let has_body = |after: &[u8]| {
        let mut runs = after[..after.len().min(200)].split(|byte| !is_base64(byte));
        runs.any(|run| run.len() >= BODY_CHARS)
    };
    let is_header = |at: usize| {
        let before = &text[..at];
        let Some(start) = memchr::memmem::rfind(&before[at.saturating_sub(32)..], b"BEGIN ") else {
            return false;
        };
        let dashes = &before[..at.saturating_sub(32) + start];
        let starts_the_file = dashes
            .iter()
            .all(|byte| b"- \r\n\t\xef\xbb\xbf".contains(byte));
        dashes.trim_ascii_end().ends_with(b"----") && (starts_the_file || has_body(&text[at..]))
    };
    PEM.find_iter(text).any(is_header)
        || AGE.find_iter(text).any(|at| has_body(&text[at..]))
        || text.starts_with(b"PuTTY-User-Key-File-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_in_any_case() {
        for name in [
            "ID_RSA",
            "a/.env.local",
            "prod.env",
            "Credentials.JSON",
            "x.P12",
        ] {
            assert!(has_key_name(Path::new(name), false), "{name}");
        }
        for name in ["id_rsa.pub", ".env.example", "environment.py", "talk.key"] {
            assert!(!has_key_name(Path::new(name), false), "{name}");
        }
        assert!(!has_key_name(Path::new("credentials"), true));
    }

    #[test]
    fn a_header_counts_where_it_begins_a_key() {
        let body = "A".repeat(64);
        let header = |kind: &str| format!("-----BEGIN {kind}PRIVATE KEY-----");
        let keys = [
            format!("\u{feff}{}\r\nshort", header("OPENSSH ")),
            format!("{{\"private_key\": \"{}\\n{body}\"}}", header("")),
            format!(
                "certificate\n{}\nProc-Type: 4,ENCRYPTED\n\n{body}",
                header("RSA ")
            ),
            format!("# created\nAGE-SECRET-KEY-1{body}"),
        ];
        for key in keys {
            assert!(has_private_key(key.as_bytes()), "{key}");
        }
        let code = format!("if line == \"{}\" {{ parse(line) }}", header(""));
        assert!(!has_private_key(code.as_bytes()));
    }
}
