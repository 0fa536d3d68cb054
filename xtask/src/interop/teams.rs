//! Approving as a company does: Chromium signs in through `oidc-provider`, behind a TLS proxy that
//! alternates between two servers on one PostgreSQL. Then it double-clicks.

use anyhow::Result;

use super::home::Home;
use super::postgres::Cluster;
use super::tools;
use crate::process::{self, command};

const FOLDER: &str = "xtask/src/interop/teams";
const CERTIFICATE: &str = "req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
    -subj /CN=localhost -keyout tls.key -out tls.pem -addext basicConstraints=CA:FALSE \
    -addext subjectAltName=DNS:localhost,IP:127.0.0.1";

pub(super) fn run() -> Result<()> {
    tools::apt(&["chromium", "openssl"])?;
    let home = Home::fresh()?;
    let folder = tools::node_mirror(&[FOLDER])?.join(FOLDER);
    let chromium = process::output(command("sh").args(["-c", "command -v chromium"]))?;
    let cluster = Cluster::start()?;
    tools::run(
        home.enter(&mut command("openssl"))
            .args(CERTIFICATE.split_whitespace()),
    )?;
    tools::run(
        home.enter(&mut command("node"))
            .env("CRUX_JEV_DATABASE_URL", cluster.create_database("teams")?)
            .env("NODE_EXTRA_CA_CERTS", home.path("tls.pem"))
            .env("SSL_CERT_FILE", home.path("tls.pem"))
            .arg(folder.join("check.mjs"))
            .arg(home.binary())
            .arg(chromium.trim())
            .arg(folder.join("policy.toml"))
            .arg(tools::cache("screenshots")?),
    )
}
