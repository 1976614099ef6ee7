//! Reads a connection URL as libpq does. The driver knows only half of its TLS parameters.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::PostgresError;
use super::error::with_causes;
use super::tls::Tls;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// How long a peer may leave packets unacknowledged before its connection counts as broken.
const DEAD_PEER_TIME: Duration = Duration::from_secs(10);

pub(super) fn parse(url: &str) -> Result<(Config, MakeRustlsConnect), PostgresError> {
    let url = url.trim();
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(PostgresError::url("write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE"));
    }
    // Misread, a part of the password would become a host or a user, which errors name.
    if let Some((before, _)) = url.rsplit_once('@')
        && (before.contains(['@', '?']) || before.matches('/').count() > 2)
    {
        let problem = "in a user, a password or a parameter, write @ as %40, / as %2F and ? as %3F";
        return Err(PostgresError::url(problem));
    }

    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut tls, mut others) = (Tls::default(), Vec::new());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        match name {
            "sslmode" => tls.mode = value,
            "sslrootcert" => tls.roots = value,
            "sslcert" => tls.certificate = value,
            "sslkey" => tls.key = value,
            _ => others.push(parameter),
        }
    }
    let mut config: Config =
        format!("{address}?{}", others.join("&")).parse().map_err(|error| {
            PostgresError::url(match query.contains("password=") {
                // The parameter that the driver would name may be the password's tail.
                true => "a parameter is unknown or malformed; in a password, write & as %26".into(),
                false => with_causes(&error),
            })
        })?;

    let (mode, connector) = tls.connector()?;
    config.ssl_mode(mode);
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIME);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(DEAD_PEER_TIME);
    }
    if config.get_application_name().is_none() {
        config.application_name("harness");
    }
    Ok((config, connector))
}
