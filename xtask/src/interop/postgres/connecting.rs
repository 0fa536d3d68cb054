//! Which URLs connect and which are refused. No output may show the password.

use std::fs;
use std::net::TcpListener;

use anyhow::{Result, ensure};

use super::{Cluster, Node};
use crate::interop::home::Home;
use crate::process;

pub(super) fn run(cluster: &Cluster) -> Result<()> {
    let (home, good) = (Home::fresh()?, cluster.create_database("tls")?);
    let expect = |url: &str, wanted: &str| {
        let output = Node { home: &home, url }
            .command("audit checkpoint")
            .output()?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(
            !printed.contains(&cluster.password),
            "the password was printed"
        );
        ensure!(
            output.status.success() == wanted.is_empty() && printed.contains(wanted),
            "{url} should give {wanted:?}, but gave {}:\n{printed}",
            output.status
        );
        Ok(())
    };
    let authority = fs::read_to_string(cluster.path("ca.pem"))?;
    home.write("ca.pem", &authority)?;
    home.write(
        "saved.pem",
        format!("\u{feff}{}", authority.replace('\n', "\r\n")),
    )?;
    home.write("empty.pem", "")?;
    fs::copy(cluster.path("other.pem"), home.path("other.pem"))?;

    // The certificate names only `localhost`.
    for (host, query, wanted) in [
        ("localhost", "sslmode=verify-full&sslrootcert=ca.pem", ""),
        (
            "localhost",
            "sslrootcert=saved.pem&channel_binding=require",
            "",
        ),
        ("localhost", "sslmode=require", "UnknownIssuer"),
        ("localhost", "sslrootcert=system", "UnknownIssuer"),
        (
            "localhost",
            "sslmode=prefer&sslrootcert=other.pem",
            "UnknownIssuer",
        ),
        (
            "127.0.0.1",
            "sslmode=require&sslrootcert=ca.pem",
            "not valid for name",
        ),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=ca.pem", ""),
        (
            "127.0.0.1",
            "sslmode=verify-ca&sslrootcert=other.pem",
            "UnknownIssuer",
        ),
        ("127.0.0.1", "sslmode=verify-ca", "bad_database_url"),
        ("localhost", "sslrootcert=empty.pem", "PEM certificate"),
        ("localhost", "sslrootcert=absent.pem", "cannot be read"),
        ("localhost", "sslmode=verify", "bad_database_url"),
        ("127.0.0.1", "", ""),
    ] {
        expect(&cluster.url(host, &format!("tls?{query}")), wanted)?;
    }
    let socket = cluster
        .path("data")
        .display()
        .to_string()
        .replace('/', "%2F");
    expect(&cluster.url(&socket, "tls?sslmode=require"), "")?;
    expect(&good.replace('@', "x@"), "password authentication failed")?;
    expect(&good.replace("/tls?", "/absent?"), "does not exist")?;
    cluster.sql("CREATE DATABASE latin OWNER crux ENCODING LATIN1 TEMPLATE template0")?;
    expect(&good.replace("/tls?", "/latin?"), "not UTF8")?;

    let silent = TcpListener::bind("127.0.0.1:0")?;
    let url = format!(
        "postgres://crux@{}/d?connect_timeout=1",
        silent.local_addr()?
    );
    expect(&url, "did not answer in time")?;
    let hosts = format!("{},127.0.0.1", silent.local_addr()?);
    expect(&cluster.url(&hosts, "tls?connect_timeout=1"), "")?;
    expect(&format!("{good}&sslcert=client.pem"), "`sslcert`")?;

    let file = home.write("url.txt", format!("\u{feff}{good}\r\n\r\n"))?;
    let mut from_file = home.command(&["audit", "verify"]);
    process::output(from_file.env("CRUX_JEV_DATABASE_URL_FILE", file))?;

    for (served, host, mode, pinned, wanted) in [
        ("bare", "localhost", "full", "bare", ""),
        ("bare", "127.0.0.1", "ca", "bare", ""),
        ("bare", "127.0.0.1", "full", "bare", "not valid for name"),
        (
            "bare",
            "localhost",
            "ca",
            "other",
            "invalid peer certificate",
        ),
        ("named", "localhost", "full", "named", ""),
        (
            "misnamed",
            "localhost",
            "full",
            "misnamed",
            "not valid for name",
        ),
        ("expired", "localhost", "full", "expired", "Expired"),
    ] {
        cluster.sql(&format!(
            "ALTER SYSTEM SET ssl_cert_file = '../{served}.pem'"
        ))?;
        cluster.sql(&format!(
            "ALTER SYSTEM SET ssl_key_file = '../{served}.key'"
        ))?;
        cluster.crash()?;
        let file = cluster.path(&format!("{pinned}.pem"));
        let query = format!("tls?sslmode=verify-{mode}&sslrootcert={}", file.display());
        let url = cluster.url(host, &query);
        let agrees = cluster.libpq_accepts(&url)? == wanted.is_empty();
        ensure!(agrees, "libpq differs on {served}.pem with {query}");
        expect(&url, wanted)?;
    }

    cluster.sql("ALTER SYSTEM SET ssl = off")?;
    cluster.crash()?;
    expect(&good, "does not support TLS")?;
    // The resolver reads `127.1` as loopback, but to the ledger it is a host like any other.
    for query in ["tls", "tls?sslmode=allow", "tls?sslmode=prefer"] {
        expect(&cluster.url("127.1", query), "does not support TLS")?;
    }
    expect(&cluster.url("127.1", "tls?sslmode=disable"), "")?;
    println!("TLS is verified and never dropped, and no refusal shows the password");
    Ok(())
}
