//! What checking a skill's OpenSSF Model Signing bundle came to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, EntryPath};

/// The file, beside `SKILL.md`, that holds a skill's signature.
pub const SIGNATURE_FILE: &str = "skill.oms.sig";

/// The verdict on a skill's signature.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    /// The verdict.
    pub status: SignatureStatus,
    /// The subject of the signing certificate. Unless `verified`, it is only a claim.
    pub signer: Option<String>,
    /// Why the signature is `untrusted` or `invalid`.
    pub reason: Option<String>,
    /// The SHA-256 fingerprint of the trusted certificate that vouches for the signer.
    pub trusted_by: Option<Digest>,
    /// The first files that the signature exempts, such as `.gitignore`, with scripts and any
    /// `SKILL.md` first. Anyone may have written them.
    pub exempt_files: Vec<EntryPath>,
    /// How many more files the signature exempts.
    #[serde(default)]
    pub unlisted_exempt_files: u64,
}

impl Signature {
    /// Lists at most `most` exempt files, and counts the rest.
    pub fn truncate_exempt_files(&mut self, most: usize) {
        let cut = self.exempt_files.len().saturating_sub(most) as u64;
        self.unlisted_exempt_files = self.unlisted_exempt_files.saturating_add(cut);
        self.exempt_files.truncate(most);
    }
}

/// The verdicts on a signature.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SignatureStatus {
    /// The files are those that were signed, and a trusted certificate vouches for the signer.
    Verified,
    /// Nothing contradicts the signature, but no trusted certificate vouches for it.
    Untrusted,
    /// The bundle is damaged or forged, or the files are not those that were signed.
    Invalid,
    /// The skill has no signature.
    #[default]
    None,
}

/// An X.509 certificate that the owner trusts, in DER.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrustedCertificate(pub Vec<u8>);

impl TrustedCertificate {
    /// The certificate's SHA-256 fingerprint.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&self.0)
    }
}
