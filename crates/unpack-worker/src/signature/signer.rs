//! The signer's certificate: whether its key made a signature, and whether a trusted certificate vouches for it.

use rustls_pki_types::{CertificateDer, UnixTime};
use skillhost_shared::Digest;
use skillhost_shared::protocol::unpack::TrustedCertificate;
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, anchor_from_trusted_cert};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::ext::pkix::{ExtendedKeyUsage, KeyUsage};

use super::Fault;

static CODE_SIGNING: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.3");
const MAX_CHAIN: usize = 10;
/// The most intermediate certificates that webpki follows.
const MAX_INTERMEDIATES: usize = 6;

pub struct Signer<'a> {
    der: CertificateDer<'a>,
    parsed: Certificate,
}

impl<'a> Signer<'a> {
    pub fn parse(der: &'a [u8]) -> Result<Self, Fault> {
        Ok(Self {
            parsed: Certificate::from_der(der).map_err(damaged)?,
            der: der.into(),
        })
    }

    /// The certificate's subject, in the form of RFC 4514.
    pub fn name(&self) -> String {
        self.parsed.tbs_certificate().subject().to_string()
    }

    /// Fails unless this certificate's key signed `message`. The key's curve decides the hash.
    pub fn check_signature(&self, message: &[u8], signature: &[u8]) -> Result<(), Fault> {
        let certificate = self.end_entity()?;
        for algorithm in [
            webpki::ring::ECDSA_P256_SHA256,
            webpki::ring::ECDSA_P384_SHA384,
        ] {
            match certificate.verify_signature(algorithm, message, signature) {
                Ok(()) => return Ok(()),
                Err(webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_)) => {}
                Err(_) => {
                    return Err(Fault::Invalid(
                        "the certificate's key did not sign this list of files".into(),
                    ));
                }
            }
        }
        Err(Fault::Untrusted(
            "skillhost checks only signatures by P-256 and P-384 keys".into(),
        ))
    }

    /// The fingerprint of the first of `trusted` that is this certificate, or leads to it through `issuers`.
    pub fn trusted_by(
        &self,
        issuers: &[&[u8]],
        trusted: &[TrustedCertificate],
    ) -> Result<Digest, Fault> {
        if !self.may_sign() {
            return Err(Fault::Untrusted(
                "its certificate is not for signing code".into(),
            ));
        }
        let certificate = self.end_entity()?;
        let issuers = issuers.iter().take(MAX_CHAIN).copied();
        let issuers: Vec<_> = issuers.map(CertificateDer::from).collect();
        // A bundle has no time of signing. As in the reference implementation, a signature outlives its certificate.
        let issued = self.parsed.tbs_certificate().validity().not_before;
        let vouches = |root: &&TrustedCertificate| {
            let root = CertificateDer::from(&root.0[..]);
            let leads_here = |anchor| {
                let anchors = [anchor];
                let path = certificate.verify_for_usage(
                    ALL_VERIFICATION_ALGS,
                    &anchors,
                    &issuers,
                    UnixTime::since_unix_epoch(issued.to_unix_duration()),
                    webpki::KeyUsage::required_if_present(CODE_SIGNING.as_bytes()),
                    None,
                    None,
                );
                path.is_ok()
            };
            root == self.der || anchor_from_trusted_cert(&root).is_ok_and(leads_here)
        };
        let root = trusted.iter().find(vouches);
        root.map(TrustedCertificate::fingerprint).ok_or_else(|| {
            Fault::Untrusted(match issuers.len() > MAX_INTERMEDIATES {
                true => format!(
                    "its chain does not reach `trust.certificates` within {MAX_INTERMEDIATES} \
                     intermediate certificates, the most that skillhost follows"
                ),
                false => "no certificate in `trust.certificates` vouches for the signer".into(),
            })
        })
    }

    fn end_entity(&self) -> Result<EndEntityCert<'_>, Fault> {
        EndEntityCert::try_from(&self.der).map_err(|cause| {
            Fault::Untrusted(format!("skillhost cannot use its certificate ({cause})"))
        })
    }

    /// Whether the certificate names code signing as a purpose or, naming no purpose, allows signatures.
    fn may_sign(&self) -> bool {
        let fields = self.parsed.tbs_certificate();
        match fields.get_extension::<ExtendedKeyUsage>() {
            Ok(Some((_, purposes))) => purposes.0.contains(&CODE_SIGNING),
            Ok(None) => matches!(
                fields.get_extension::<KeyUsage>(),
                Ok(Some((_, usage))) if usage.digital_signature()
            ),
            Err(_) => false,
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> Fault {
    Fault::Invalid(format!("its certificate is damaged ({cause})"))
}
