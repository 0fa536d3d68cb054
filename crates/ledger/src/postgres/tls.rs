//! Whom to trust as the database.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::{rfc4519::CN, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::{Certificate, TbsCertificate};

use super::error::bad_url;
use crate::Error;

/// What the server's certificate must show.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Check {
    /// libpq's `verify-ca`, for hosted databases whose certificates do not bear their address.
    Issuer,
    IssuerAndName,
}

/// `file` holds the trusted certificates. Without it, or as `system`, they are this machine's.
pub(super) fn connector(check: Check, file: Option<&str>) -> Result<MakeRustlsConnect, Error> {
    let trusted = match (file, check) {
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
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.clone());
    if roots.is_empty() {
        return Err(bad_url(
            "needs an sslrootcert file that holds a PEM certificate",
        ));
    }

    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, and nor have most databases"
    )]
    let provider = crypto::ring::default_provider();
    let verifier = Verifier {
        check,
        trusted,
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(Error::unavailable)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(MakeRustlsConnect::new(config.with_no_client_auth()))
}

/// Accepts a certificate that a trusted authority signed, or a trusted self-signed one.
///
/// PostgreSQL's manual makes the latter as an authority with only a common name. libpq accepts
/// that, but the Web's rules do not.
#[derive(Debug)]
struct Verifier {
    check: Check,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        let pinned = (Certificate::from_der(certificate).ok())
            .map(|it| it.tbs_certificate)
            .filter(|it| it.issuer == it.subject && self.trusted.contains(certificate));
        match &pinned {
            Some(pinned) => check_dates(pinned, now)?,
            None => {
                let (roots, algorithms) = (&self.roots, self.algorithms.all);
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)?;
            }
        }
        if self.check == Check::IssuerAndName && !pinned.is_some_and(|it| is_named_only(&it, name))
        {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_dates(certificate: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    let dates = certificate.validity;
    match std::time::Duration::from_secs(now.as_secs()) {
        now if now < dates.not_before.to_unix_duration() => Err(CertificateError::NotValidYet),
        now if now > dates.not_after.to_unix_duration() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

/// Whether the certificate has `name` as its common name, and lists no alternative names.
fn is_named_only(certificate: &TbsCertificate, name: &ServerName<'_>) -> bool {
    let mut extensions = certificate.extensions.iter().flatten();
    let mut subject = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    !extensions.any(|it| it.extn_id == ID_CE_SUBJECT_ALT_NAME)
        && (subject.find(|it| it.oid == CN)).is_some_and(|it| {
            it.value
                .value()
                .eq_ignore_ascii_case(name.to_str().as_bytes())
        })
}
