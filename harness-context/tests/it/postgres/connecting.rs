//! URLs, TLS and migrations.

use std::time::Duration;

use harness_context::{PostgresError, PostgresStore};
use harness_core::SessionId;
use harness_core::store::{OpenMode, StoreError};

use super::{connect, fresh, open, setting, sql};

/// Whether the connection is encrypted, as the server sees it.
async fn is_encrypted(url: &str, parameters: &str) -> Result<bool, String> {
    let (name, certs) = (SessionId::random(), setting("HARNESS_POSTGRES_CERTS"));
    let url = format!("{url}&application_name={name}&{}", parameters.replace("CERTS", &certs));
    let _store = PostgresStore::connect(url).await.map_err(|error| error.to_string())?;
    let ssl = format!(
        "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"
    );
    Ok(sql(&setting("HARNESS_POSTGRES_URL"), &ssl).await.unwrap() == "t")
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn each_sslmode_checks_what_it_does_in_libpq() {
    // The certificate names only `localhost`.
    let by_address = fresh().await;
    let by_name = by_address.replace("@127.0.0.1", "@localhost") + "&hostaddr=127.0.0.1";
    for (url, parameters, expected) in [
        (&by_address, "sslmode=disable", Ok(false)),
        (&by_address, "", Ok(true)),
        (&by_address, "sslmode=allow", Ok(true)),
        (&by_address, "sslmode=require&channel_binding=require", Ok(true)),
        (&by_address, "sslmode=require&sslrootcert=CERTS/other.crt", Err("UnknownIssuer")),
        (&by_address, "sslmode=verify-ca&sslrootcert=CERTS/ca.crt", Ok(true)),
        (&by_address, "sslmode=verify-ca&sslrootcert=CERTS/other.crt", Err("UnknownIssuer")),
        (&by_address, "sslmode=verify-full&sslrootcert=CERTS/ca.crt", Err("not valid for name")),
        (&by_name, "sslmode=verify-full&sslrootcert=CERTS%2Fca.crt", Ok(true)),
        (&by_name, "sslmode=verify-full&sslrootcert=CERTS/other.crt", Err("UnknownIssuer")),
        (&by_name, "sslmode=verify-full", Err("UnknownIssuer")),
        (&by_name, "sslrootcert=system", Err("UnknownIssuer")),
        (&by_name, "sslrootcert=CERTS/ca.key", Err("holds no PEM certificate")),
    ] {
        match (is_encrypted(url, parameters).await, expected) {
            (Err(error), Err(cause)) if error.contains(cause) => {}
            (found, _) => assert_eq!(found, expected.map_err(String::from), "{parameters}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_user_with_a_certificate_and_no_right_to_create_tables_connects() {
    let url = fresh().await;
    PostgresStore::connect(&url).await.unwrap();
    let schema = sql(&url, "SELECT current_schema").await.unwrap();
    let grants = format!(
        "DO 'BEGIN CREATE USER certified; EXCEPTION WHEN duplicate_object THEN END';
        GRANT USAGE ON SCHEMA {schema} TO certified;
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO certified"
    );
    sql(&url, &grants).await;
    let url = format!("postgres://certified@{}", url.split_once('@').unwrap().1);
    let refusal = is_encrypted(&url, "").await.unwrap_err();
    assert!(refusal.contains("requires a valid client certificate"), "{refusal}");
    let certs = setting("HARNESS_POSTGRES_CERTS");
    let url = format!("{url}&sslcert={certs}/client.crt&sslkey={certs}/client.key");
    harness_core::testing::check_store(PostgresStore::connect(url).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_wrong_password_is_named_and_not_shown() {
    let url = setting("HARNESS_POSTGRES_URL");
    let url = format!("postgres://harness:hunter2@{}", url.split_once('@').unwrap().1);
    let error = PostgresStore::connect(url).await.unwrap_err();
    assert!(error.to_string().contains("password authentication failed"), "{error}");
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_bad_url_is_explained_without_its_password() {
    // Were one of these accepted, it would lead only to this empty folder.
    let folder = tempfile::tempdir().unwrap();
    let host = folder.path().to_str().unwrap().replace('/', "%2F");
    for (url, advice) in [
        ("mysql://me:hunter2@HOST/db", "postgres://USER"),
        ("host=HOST password=hunter2", "postgres://USER"),
        ("postgres://me:a@hunter2@HOST/db", "%40"),
        ("postgres://me:a/hunter2@HOST/db", "%2F"),
        ("postgres://HOST/db?password=hunter2@HOST", "%40"),
        ("postgres://HOST/db?password=a&hunter2=b", "%26"),
        ("postgres://me:hunter2/db", "port"),
        ("postgres://me:hunter2@HOST/db?sslmod=require", "unknown option `sslmod`"),
        ("postgres://me:hunter2@HOST/db?sslmode=on", "verify-full"),
        ("postgres://me:hunter2@HOST/db?sslmode=verify-ca", "sslrootcert=FILE"),
        ("postgres://me:hunter2@HOST/db?sslrootcert=HOST/absent.crt", "absent.crt"),
        ("postgres://me:hunter2@HOST/db?sslcert=client.crt", "sslkey"),
    ] {
        let builder = PostgresStore::builder(url.replace("HOST", &host));
        let error = builder.clone().connect().await.unwrap_err();
        assert!(matches!(error, PostgresError::Url { .. }), "{url}: {error}");
        assert!(error.to_string().contains(advice), "{url}: {error}");
        assert!(!format!("{error} {error:?} {builder:?}").contains("hunter2"), "{url}: {error}");
    }
}

#[test]
#[ignore = "needs tests/services.sh"]
fn a_store_works_and_keeps_its_leases_while_the_runtime_that_connected_it_idles() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (first, second, lease_time) = (runtime(), runtime(), Duration::from_secs(2));
    let url = first.block_on(fresh()) + "&keepalives_count=3&tcp_user_timeout=20000";
    let store = first.block_on(PostgresStore::builder(&url).lease_time(lease_time).connect());
    second.block_on(async {
        let _lease = open(&store.unwrap(), OpenMode::Either).await.unwrap();
        tokio::time::sleep(2 * lease_time).await;
        let rival = open(&connect(&url).await, OpenMode::Either).await;
        assert!(matches!(rival, Err(StoreError::Busy { .. })));
    });
}
