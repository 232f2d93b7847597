//! Verifies a skill's OpenSSF Model Signing bundle, offline.

mod bundle;
mod signer;

use std::collections::{BTreeMap, BTreeSet};

use skillhost_shared::protocol::unpack::rules::{is_left_out, is_manifest, is_script};
use skillhost_shared::protocol::unpack::{
    Finding, FindingCode, SIGNATURE_FILE, Signature, SignatureStatus, SpooledFile,
    TrustedCertificate,
};
use skillhost_shared::text::shorten;
use skillhost_shared::{Digest, EntryPath, Result};

use self::bundle::{Bundle, SignedFiles};
use self::signer::Signer;
use crate::review::Findings;

const MAX_TEXT_CHARS: usize = 240;
const MAX_EXEMPT_LISTED: usize = 100;

/// The hash of each file of a skill but its bundle.
type FileHashes<'a> = BTreeMap<&'a EntryPath, Digest>;

/// Why a signature is not verified.
enum Fault {
    Untrusted(String),
    Invalid(String),
}

/// The verdict on the skill with these `files`, and the finding if its signature is invalid.
pub fn check(
    files: &[SpooledFile],
    trusted: &[TrustedCertificate],
    read: impl Fn(&SpooledFile) -> Result<Vec<u8>>,
) -> Result<(Signature, Vec<Finding>)> {
    let is_bundle = |file: &&SpooledFile| file.path.as_str() == SIGNATURE_FILE;
    let Some(bundle) = files.iter().find(is_bundle) else {
        return Ok(Default::default());
    };
    let hashes = files
        .iter()
        .filter(|file| !is_bundle(file))
        .map(|file| Ok((&file.path, Digest::of(read(file)?))))
        .collect::<Result<FileHashes<'_>>>()?;
    let mut signature = verify(&read(bundle)?, &hashes, trusted);
    let run_or_obeyed: BTreeSet<_> = files
        .iter()
        .filter(|file| is_script(&file.path, file.executable) || is_manifest(file.path.file_name()))
        .map(|file| &file.path)
        .collect();
    signature
        .exempt_files
        .sort_by_key(|path| !run_or_obeyed.contains(path));
    signature.truncate_exempt_files(MAX_EXEMPT_LISTED);
    let mut findings = Findings::default();
    if signature.status == SignatureStatus::Invalid {
        // Each further change under a broken signature is a new finding.
        let content = format!("{hashes:?}");
        let reason = signature.reason.as_deref().unwrap_or_default();
        let code = FindingCode::SignatureInvalid;
        findings.add_file(code, &bundle.path, reason, content.as_bytes());
    }
    Ok((signature, findings.finish()))
}

/// The verdict on `bundle` as the signature of the files with these `hashes`.
pub fn verify(bundle: &[u8], hashes: &FileHashes<'_>, trusted: &[TrustedCertificate]) -> Signature {
    let mut signature = Signature::default();
    let (status, reason) = match examine(bundle, hashes, trusted, &mut signature) {
        Ok(()) => (SignatureStatus::Verified, None),
        Err(Fault::Untrusted(reason)) => (SignatureStatus::Untrusted, Some(reason)),
        Err(Fault::Invalid(reason)) => (SignatureStatus::Invalid, Some(reason)),
    };
    Signature {
        status,
        reason: reason.as_deref().map(brief),
        ..signature
    }
}

/// Fills in `found` as far as the checks get. The files come first, since a mismatch matters whoever signed.
fn examine(
    bundle: &[u8],
    hashes: &FileHashes<'_>,
    trusted: &[TrustedCertificate],
    found: &mut Signature,
) -> Result<(), Fault> {
    let bundle = Bundle::parse(bundle)?;
    let certificates = bundle.certificates();
    let signer = certificates.first().map(|der| Signer::parse(der));
    let signer = signer.transpose()?;
    found.signer = signer.as_ref().map(|signer| brief(&signer.name()));
    found.exempt_files = compare(&bundle.signed_files()?, hashes)?;

    if let Some(signer) = &signer {
        signer.check_signature(&bundle.message(), bundle.signature())?;
    }
    let signer = signer.filter(|_| bundle.has_chain()).ok_or_else(|| {
        Fault::Untrusted(
            "it has no certificate chain; skillhost does not check bare keys or keyless signatures"
                .into(),
        )
    })?;
    found.trusted_by = Some(signer.trusted_by(&certificates[1..], trusted)?);
    Ok(())
}

/// Fails unless the files are those that were signed. Gives those that the signature exempts.
fn compare(signed: &SignedFiles, hashes: &FileHashes<'_>) -> Result<Vec<EntryPath>, Fault> {
    let mut unmatched: BTreeMap<_, _> = signed
        .hashes
        .iter()
        .map(|(path, hash)| (path.as_str(), hash))
        .collect();
    let mut differences = Vec::new();
    let mut exempt = Vec::new();
    for (&path, hash) in hashes {
        match unmatched.remove(path.as_str()) {
            Some(expected) if expected == hash => {}
            Some(_) => differences.push(format!("{path} was changed")),
            None if signed.exempts(path.as_str()) && !is_manifest(path.as_str()) => {
                exempt.push(path.clone());
            }
            None => differences.push(format!("{path} was added")),
        }
    }
    // A signer's `.DS_Store` is never installed, so it is not missed.
    let missing = unmatched
        .into_keys()
        .filter(|path| !path.split('/').any(is_left_out));
    differences.extend(missing.map(|path| format!("{path} was removed")));
    match &differences[..] {
        [] => Ok(exempt),
        [only] => Err(Fault::Invalid(format!("{only} after signing"))),
        all => Err(Fault::Invalid(format!(
            "{} files differ from those that were signed: {}",
            all.len(),
            all.join(", ")
        ))),
    }
}

fn brief(text: &str) -> String {
    shorten(text, MAX_TEXT_CHARS).into_owned()
}
