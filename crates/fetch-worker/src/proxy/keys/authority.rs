//! The certificate authority of one proxy. Its private key never leaves this process.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use skillhost_shared::{Error, HostName, Result};
use tokio_rustls::TlsAcceptor;

use crate::tls;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn generate() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let name = &mut params.distinguished_name;
        name.push(DnType::CommonName, "skillhost workspace authority");
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
        issuer.map(Self).map_err(Error::internal)
    }

    /// The authority's certificate, as PEM.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// The server's side of TLS, with a new certificate for `host`.
    pub fn acceptor(&self, host: &HostName) -> Result<TlsAcceptor> {
        let mut params = CertificateParams::new([host.to_string()]).map_err(Error::internal)?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python insists on this from 3.13.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(Error::internal)?;
        let certificate = params.signed_by(&key, &self.0).map_err(Error::internal)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let config = tls::server_config(certificate.into(), key.into())?;
        Ok(Arc::new(config).into())
    }
}
