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
const DEAD_PEER_MILLIS: u32 = 10_000;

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
    let (mut dead_peer_millis, mut keepalives) = (DEAD_PEER_MILLIS, 0);
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        match name {
            "sslmode" => tls.mode = value,
            "sslrootcert" => tls.roots = value,
            "sslcert" => tls.certificate = value,
            "sslkey" => tls.key = value,
            // Some versions of the driver take this for seconds, and none knows the next by this name.
            "tcp_user_timeout" => dead_peer_millis = number(name, value)?,
            "keepalives_count" => keepalives = number(name, value)?,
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
    // For both, zero leaves it to the system.
    if dead_peer_millis > 0 {
        config.tcp_user_timeout(Duration::from_millis(dead_peer_millis.into()));
    }
    if keepalives > 0 {
        config.keepalives_retries(keepalives);
    }
    if config.get_application_name().is_none() {
        config.application_name("harness");
    }
    Ok((config, connector))
}

/// A negative one is zero.
fn number(name: &str, value: Option<String>) -> Result<u32, PostgresError> {
    let number = value.and_then(|value| value.trim().parse::<i32>().ok());
    let number =
        number.ok_or_else(|| PostgresError::url(format!("{name} must be a whole number")))?;
    Ok(number.try_into().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No server can see these.
    #[test]
    fn socket_options_have_the_names_and_units_of_libpq() {
        let read = |query| {
            let (config, _) = parse(&format!("postgres://a@localhost/b?{query}")).ok()?;
            Some((
                config.get_tcp_user_timeout().map(Duration::as_millis),
                config.get_keepalives_retries(),
            ))
        };
        assert_eq!(read(""), Some((Some(10_000), None)));
        assert_eq!(read("tcp_user_timeout=2500&keepalives_count=3"), Some((Some(2500), Some(3))));
        assert_eq!(read("tcp_user_timeout=0&keepalives_count=0"), Some((None, None)));
        assert_eq!(read("keepalives_count=many"), None);
    }
}
