//! Whom to trust as the database.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::server::bad_url;
use crate::Error;

/// What the server's certificate must show.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Check {
    Issuer,
    IssuerAndName,
}

/// `file` holds the trusted authorities. Without it, or as `system`, they are this machine's.
pub(super) fn connector(check: Check, file: Option<&str>) -> Result<MakeRustlsConnect, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match (file, check) {
        // Anyone can get a certificate for some name from a public authority.
        (None | Some("system"), Check::Issuer) => {
            return Err(bad_url("has sslmode=verify-ca without an sslrootcert file"));
        }
        (None | Some("system"), _) => rustls_native_certs::load_native_certs().certs,
        (Some(file), _) => {
            let pem = std::fs::read_to_string(file)
                .map_err(|_| bad_url("names an sslrootcert file that cannot be read as text"))?;
            CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes())
                .flatten()
                .collect()
        }
    });

    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, and nor have most databases"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
        .build()
        .map_err(|_| bad_url("needs an sslrootcert file that holds a PEM certificate"))?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::unavailable)?;
    let builder = match check {
        Check::IssuerAndName => builder.with_webpki_verifier(verifier),
        Check::Issuer => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyName(verifier))),
    };
    Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
}

/// libpq's `verify-ca`, for hosted databases whose certificates do not bear their address.
#[derive(Debug)]
struct AnyName(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .0
            .verify_server_cert(certificate, chain, name, ocsp, now)
        {
            // The name is checked last, so the chain has passed.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
