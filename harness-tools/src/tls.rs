//! How servers' certificates are checked.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

/// Uses the program's crypto provider if it has installed one, and never installs one itself.
/// Plain HTTP must work on a machine that has no certificates.
pub(crate) fn config(is_https: bool) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    let crypto = CryptoProvider::get_default().cloned().unwrap_or_else(ring);
    let builder = ClientConfig::builder_with_provider(crypto.clone())
        .with_safe_default_protocol_versions()?;
    let builder = if is_https {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier::new(crypto)?))
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}
