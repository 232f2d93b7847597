//! Which authorities are trusted, and the settings of TLS.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ClientConfig, NamedGroup, RootCertStore, ServerConfig};
use skillhost_shared::protocol::fetch::{FetchCode, HttpVersions};
use skillhost_shared::{Error, Result};

/// The system's authorities, read while files can still be opened.
pub enum SystemRoots {
    /// One PEM file of them all, parsed only if it is needed. Reading it is far quicker than walking their folder.
    #[cfg(target_os = "linux")]
    Bundle(Vec<u8>),
    Listed(Vec<CertificateDer<'static>>),
}

impl SystemRoots {
    pub fn load() -> Self {
        #[cfg(target_os = "linux")]
        if let Some(bundle) = openssl_probe::probe()
            .cert_file
            .and_then(|path| std::fs::read(path).ok())
        {
            return Self::Bundle(bundle);
        }
        Self::Listed(rustls_native_certs::load_native_certs().certs)
    }

    /// The system's authorities and `owners`.
    pub fn store_with(&self, owners: &RootCertStore) -> Result<RootCertStore> {
        let store = match self {
            #[cfg(target_os = "linux")]
            Self::Bundle(pem) => from_pem(pem),
            Self::Listed(certificates) => from_certificates(certificates.iter().cloned()),
        };
        let mut store = store.unwrap_or_else(RootCertStore::empty);
        store.roots.extend_from_slice(&owners.roots);
        (!store.is_empty()).then_some(store).ok_or_else(|| {
            Error::new(
                FetchCode::TlsFailed,
                "this machine trusts no certificate authority",
                "Install the system's ca-certificates package.",
            )
        })
    }
}

/// The authorities that the owner named in `setting`.
pub fn owners_store(setting: &str, pem: &[u8]) -> Result<RootCertStore> {
    from_pem(pem).ok_or_else(|| {
        Error::new(
            FetchCode::NetworkSettingInvalid,
            format!("{setting} holds no certificate"),
            "Give a PEM file, which has a line `-----BEGIN CERTIFICATE-----`.",
        )
    })
}

fn from_pem(pem: &[u8]) -> Option<RootCertStore> {
    from_certificates(
        CertificateDer::pem_slice_iter(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem))
            .flatten(),
    )
}

fn from_certificates<'a>(
    certificates: impl Iterator<Item = CertificateDer<'a>>,
) -> Option<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    (!store.is_empty()).then_some(store)
}

fn provider() -> Arc<CryptoProvider> {
    // The other provider, aws-lc, spends longer gathering entropy in each new worker than a whole install takes.
    #[expect(deprecated, reason = "only for its lack of post-quantum key exchange")]
    let mut provider = ring::default_provider();
    // A client sends a key for the first group alone. ring's first, P-384, makes many servers ask for another
    // key, which costs a round trip.
    provider
        .kx_groups
        .sort_by_key(|group| group.name() != NamedGroup::X25519);
    Arc::new(provider)
}

pub fn config(roots: RootCertStore, http: HttpVersions) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(Error::internal)?;
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = match http {
        HttpVersions::Http1 => vec![b"http/1.1".to_vec()],
        HttpVersions::Http1Or2 => vec![b"h2".to_vec(), b"http/1.1".to_vec()],
    };
    Ok(config)
}

/// The settings with which the proxy answers for a remote host that has keys.
pub fn server_config(
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
) -> Result<ServerConfig> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder
                .with_no_client_auth()
                .with_single_cert(vec![certificate], key)
        })
        .map_err(Error::internal)?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn x25519_is_offered_first_and_the_other_groups_stay() {
        let config = config(RootCertStore::empty(), HttpVersions::Http1).unwrap();
        let groups = config.crypto_provider().kx_groups.iter();
        let names = Vec::from_iter(groups.map(|group| group.name()));
        assert_eq!(names[0], NamedGroup::X25519);
        assert!(names.contains(&NamedGroup::secp256r1) && names.contains(&NamedGroup::secp384r1));
    }
}
