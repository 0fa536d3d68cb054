//! The flags that `hook` and `mcp` share. Hosts strip variables, so each setting has one.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use engine::GateOptions;
use gate::Gate;
use home::{Env, Home};
use hosts::Approver;

#[derive(clap::Args, Clone)]
pub(crate) struct GateArgs {
    /// The policy [default: CRUX_JEV_POLICY, else policy.toml in the home]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Use the ledger in this home, whatever the variables say [default: CRUX_JEV_HOME]
    #[arg(long, value_name = "FOLDER")]
    home: Option<PathBuf>,
    /// Have `crux-jev serve` at this address decide [default: CRUX_JEV_URL]
    #[arg(long, conflicts_with_all = ["policy", "home"], value_parser = NonEmptyStringValueParser::new())]
    url: Option<String>,
    /// The server's agent token [default: CRUX_JEV_TOKEN_FILE, else CRUX_JEV_TOKEN]
    #[arg(long, value_name = "FILE", conflicts_with = "home")]
    token_file: Option<PathBuf>,
    /// The agent id; a server takes it from the token [default: the host's name, or "mcp"]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(super) agent: Option<String>,
}

impl GateArgs {
    pub(super) fn options(&self) -> GateOptions {
        GateOptions {
            home: self.home.clone(),
            policy: self.policy.clone(),
            url: self.url.clone(),
            token_file: self.token_file.clone(),
        }
    }

    pub(super) fn approver(&self, env: &Env, gate: &dyn Gate) -> Approver {
        if let Some(url) = gate.url() {
            return Approver::Server(url.into());
        }
        // The user's terminal is taken to have this process's variables, but not its flags.
        let home = Home::locate(&self.options().apply(env)).ok();
        let unusual = home.filter(|home| Home::locate(env).ok().as_ref() != Some(home));
        Approver::Terminal {
            home: unusual.map(|home| home.path().display().to_string()),
        }
    }
}
