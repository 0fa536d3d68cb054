//! `scitt-cose` accepts our signed statement and its receipt of inclusion, and refuses altered copies.

use anyhow::Result;

use super::home::Home;
use super::tools::{self, Venv};

pub(super) fn run() -> Result<()> {
    let (home, venv) = (Home::fresh()?, Venv::shared()?);
    let ids = [home.decide()?, home.govern()?, home.govern()?];
    let keyring = home.save("keyring.json", &["key", "show", "--keyring"])?;
    for (index, id) in ids.iter().enumerate() {
        let statement = home.path(&format!("{index}.cose"));
        tools::run(
            home.command(&["audit", "prove", id, "--cose", "--output"])
                .arg(&statement),
        )?;
        let mut check = venv.command("python");
        check
            .arg("xtask/src/interop/cose/check.py")
            .arg(&keyring)
            .arg(&statement);
        tools::run(check.arg(id).arg(index.to_string()))?;
    }
    println!(
        "scitt-cose accepts {} statements with their receipts, and refuses altered copies",
        ids.len()
    );
    Ok(())
}
