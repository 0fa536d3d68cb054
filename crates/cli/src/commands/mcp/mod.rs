//! `mcp`: puts the gate in front of a stdio server that it runs, or of a Streamable HTTP server.

mod pumps;
mod supervisor;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::BufReader;
use std::process::{Command, Stdio};

use diagnostic::Error;
use engine::SECRET_VARIABLES;
use home::Env;
use hosts::mcp::{Caller, ServerName, Session};
use server::{MCP_VARIABLE_PREFIX, McpUpstream};

use super::gate::GateArgs;
use crate::exit::Exit;
use crate::{Context, output};

#[derive(clap::Args)]
#[command(
    after_help = "Give this command to an MCP client in place of the server's own. It exits as the server does.
The token for --upstream is in CRUX_JEV_MCP_TOKEN, or in the file that CRUX_JEV_MCP_TOKEN_FILE names.

Example:
  crux-jev mcp --policy policies/starter.toml -- python3 server.py"
)]
pub(crate) struct Args {
    #[command(flatten)]
    gate: GateArgs,
    /// Guard the Streamable HTTP server at this URL, in place of a command
    #[arg(long, value_name = "URL", conflicts_with = "command")]
    upstream: Option<String>,
    /// The server's name, for rules and for the record of its tools [default: made from its command or URL]
    #[arg(long)]
    name: Option<String>,
    /// The server and its arguments
    #[arg(last = true, required_unless_present = "upstream")]
    command: Vec<OsString>,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        let upstream =
            (self.upstream.as_deref()).map(|url| McpUpstream::new(None, url, &context.env));
        let (upstream, name) = (upstream.transpose()?, self.server_name()?);
        let gate = self.gate.options().open(&context.env, output::report)?;
        if let Err(warning) = gate.check_rewriter() {
            output::warn(&warning);
        }
        // A remote server's relative paths start from a folder that we do not know.
        let cwd = std::env::current_dir().ok().filter(|_| upstream.is_none());
        let caller = Caller {
            approver: self.gate.approver(&context.env, &*gate),
            agent: self.gate.agent.unwrap_or("mcp".into()),
            session: format!("mcp_{}", uuid::Uuid::new_v4().simple()),
            server: name,
            cwd: cwd.map(|cwd| cwd.display().to_string()),
        };
        let session = Session::new(gate, caller);
        if let Some(upstream) = upstream {
            upstream.relay_stdio(session, BufReader::new(std::io::stdin()), output::write)?;
            return Ok(Exit::Success);
        }

        let mut words = self.command.into_iter();
        let program = words.next().unwrap_or_default();
        let mut server = Command::new(&program);
        server
            .args(words)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        for name in SECRET_VARIABLES {
            server.env_remove(name);
        }
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with(MCP_VARIABLE_PREFIX) {
                server.env_remove(name);
            }
        }
        // A group of its own, so that what a launcher such as `npx` starts can be ended with it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut server, 0);
        let server = server.spawn().map_err(|error| {
            let message = format!("cannot start {}: {error}", program.display());
            Error::invalid("server_not_started", message)
                .with_fix("give the server's program after `--`, by a path that the client can use")
        })?;
        // The code is the server's, and a thread may still be waiting on the client's stdin.
        std::process::exit(supervisor::run(server, session)?)
    }

    /// Without `--name`, only a digest is taken from the command or URL, which may hold a secret.
    fn server_name(&self) -> Result<ServerName, Error> {
        if let Some(name) = &self.name {
            gate::check_server_name(name)?;
            return Ok(ServerName::Given(name.clone()));
        }
        let words = self.command.iter().map(|word| word.to_string_lossy());
        let words: Vec<_> = words.chain(self.upstream.iter().map(Into::into)).collect();
        let digest = canon_hash::digest(&words)?;
        let [a, b, c, d, ..] = *digest.as_bytes();
        let id = u32::from_be_bytes([a, b, c, d]);
        Ok(ServerName::Derived(format!("unnamed-{id:08x}")))
    }
}

/// The servers that `serve --mcp NAME=URL` names.
pub(super) fn upstreams(
    flags: &[String],
    env: &Env,
) -> Result<BTreeMap<String, McpUpstream>, Error> {
    let refuse = |cause| Error::invalid("bad_upstream", cause);
    let mut variables = BTreeSet::new();
    let upstreams = flags.iter().map(|flag| {
        let named = flag.split_once('=').filter(|(name, _)| !name.contains(':'));
        let (name, url) = named.ok_or_else(|| {
            refuse("--mcp takes NAME=URL").with_fix("write it as --mcp crm=https://HOST/mcp")
        })?;
        let upstream = McpUpstream::new(Some(name), url, env)?;
        // One server would else be sent the other's token.
        if !variables.insert(name.to_uppercase().replace('-', "_")) {
            let cause = "two MCP servers have the same name, apart from case, `-` and `_`";
            return Err(refuse(cause).with_fix("give each a name of its own"));
        }
        Ok((name.into(), upstream))
    });
    upstreams.collect()
}
