//! libpq's TLS modes, on rustls.

use std::fmt::Display;
use std::sync::Arc;

use harness_core::__private::tls::{crypto_provider, system_verifier};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::PostgresError;

/// A URL's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.
#[derive(Default)]
pub(super) struct Tls {
    pub(super) mode: Option<String>,
    pub(super) roots: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

impl Tls {
    pub(super) fn connector(self) -> Result<(SslMode, MakeRustlsConnect), PostgresError> {
        let roots = self.roots.as_deref();
        let default = if roots == Some("system") { "verify-full" } else { "prefer" };
        let name = self.mode.as_deref().unwrap_or(default);
        let mode = match name {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                return Err(PostgresError::url(format!("sslmode must be {modes}")));
            }
        };

        let crypto = crypto_provider();
        let algorithms = crypto.signature_verification_algorithms;
        let verifier: Arc<dyn ServerCertVerifier> = match (name, roots) {
            ("verify-full", None | Some("system")) => {
                system_verifier(Vec::new()).map_err(unusable("the system's root certificates"))?
            }
            // Anyone can get a certificate from a public authority, so only its name proves anything.
            (_, Some("system")) | ("verify-ca", None) => {
                let problem = "the system's root certificates need sslmode=verify-full; for another mode, give your own with sslrootcert=FILE";
                return Err(PostgresError::url(problem));
            }
            ("disable", _) | (_, None) => {
                Arc::new(Verifier { roots: None, name: false, algorithms })
            }
            (_, Some(path)) => {
                let mut roots = RootCertStore::empty();
                for root in certificates("sslrootcert", path)? {
                    roots.add(root).map_err(unusable("sslrootcert"))?;
                }
                Arc::new(Verifier { roots: Some(roots), name: name == "verify-full", algorithms })
            }
        };

        let builder = ClientConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()
            .map_err(unusable("the program's crypto provider"))?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(unusable("sslkey"))?;
                let chain = certificates("sslcert", certificate)?;
                builder.with_client_auth_cert(chain, key).map_err(unusable("sslkey"))?
            }
            _ => return Err(PostgresError::url("give both sslcert and sslkey, or neither")),
        };
        // `sslnegotiation=direct` requires it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((mode, MakeRustlsConnect::new(config)))
    }
}

fn certificates(
    parameter: &str,
    path: &str,
) -> Result<Vec<CertificateDer<'static>>, PostgresError> {
    let what = format!("{parameter} {path:?}");
    let found: Vec<_> =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(unusable(&what))?;
    if found.is_empty() { Err(unusable(&what)("it holds no PEM certificate")) } else { Ok(found) }
}

fn unusable<E: Display>(what: &str) -> impl FnOnce(E) -> PostgresError {
    move |error| PostgresError::url(format!("{what} cannot be loaded: {error}"))
}

/// Checks as much of the server's certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    name: bool,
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
        if let Some(roots) = &self.roots {
            let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, all)?;
            if self.name {
                verify_server_name(&parsed, name)?;
            }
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
