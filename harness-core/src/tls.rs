//! How the other harness crates set up TLS. Core itself makes no connection, and has this only with
//! its `__tls` feature.
//!
//! The ready-made set-ups of rustls and reqwest either need a crypto provider for the whole process
//! or install one, which a library must not do to its user's program.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, Error, RootCertStore};
use rustls_platform_verifier::Verifier;

/// The program's crypto provider if it has installed one, and otherwise ring.
pub fn crypto_provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    CryptoProvider::get_default().cloned().unwrap_or_else(ring)
}

/// Checks a server's certificate against the system's roots and `extra_roots`.
pub fn system_verifier(
    extra_roots: Vec<CertificateDer<'static>>,
) -> Result<Arc<dyn ServerCertVerifier>, Error> {
    Ok(Arc::new(Verifier::new_with_extra_roots(extra_roots, crypto_provider())?))
}

/// The set-up of an HTTP client.
///
/// Unless `is_https`, it reads no roots and trusts nobody. Reading them takes milliseconds, and
/// plain HTTP must work on a machine that has none.
pub fn client_config(
    is_https: bool,
    extra_roots: Vec<CertificateDer<'static>>,
) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?;
    let builder = if is_https {
        builder.dangerous().with_custom_certificate_verifier(system_verifier(extra_roots)?)
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}

/// Whether a URL's host is this machine, which is reached with no proxy and needs no TLS.
pub fn is_loopback_host(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        // Servers print 0.0.0.0 as their address, and connecting to it reaches this machine.
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost",
    }
}
