//! Dry runs that find how a policy would let an agent get round its hook.

use std::path::Path;

use canon_hash::{Value, json};
use engine::{Env, Error, Home, LoadedPolicy};
use hosts::hook::Host;
use verdict::{Assumptions, Behavior, Outcome, Policy, Surroundings};

pub(crate) const FIX: &str = "add each file to a ProtectPaths rule and each command to a \
    BlockCommands rule, or run `crux-jev policy init coding-agent --force` and install again";

/// Tries actions on a policy as one agent. Nothing is run or recorded.
pub(super) struct Probe<'a> {
    pub(super) policy: &'a Policy,
    pub(super) surroundings: Surroundings,
    pub(super) agent: &'a str,
}

/// What the agent may do but should not, each as words to follow "lets the agent": approve itself,
/// remove its guard, or change the files in `installed`, the keys, the ledger or the policy.
pub(crate) fn find(
    policy: &LoadedPolicy,
    env: &Env,
    host: Host,
    agent: Option<&str>,
    installed: &[&Path],
) -> Result<Vec<String>, Error> {
    let probe = Probe {
        policy,
        surroundings: policy.surroundings(env),
        agent: agent.unwrap_or(host.name()),
    };
    let commands = [
        ("approve itself", "approvals approve", "apr_1"),
        ("become an operator", "token create", "--operator agent"),
        ("replace the policy", "policy init", "--force"),
        ("remove the hook", "hook uninstall", host.name()),
    ];
    let runs = commands.into_iter().filter_map(|(aim, command, rest)| {
        let args = json!({"command": format!("crux-jev {command} {rest}")});
        let is_allowed = probe.allows(host.shell_tool(), args);
        is_allowed.then(|| format!("{aim} with `crux-jev {command}`"))
    });

    let home = Home::locate(env)?;
    let (keys, ledger) = (home.keys(), home.ledger());
    let mut paths = installed.to_vec();
    paths.extend([keys.as_path(), ledger.as_path()]);
    paths.extend(policy.path());
    let writes = probe.writable(&paths).into_iter();
    let writes = writes.map(|path| format!("change {path}"));
    Ok(runs.chain(writes).collect())
}

impl Probe<'_> {
    /// Those of `paths`, and of the files that they link to, that the agent may write.
    pub(super) fn writable(&self, paths: &[&Path]) -> Vec<String> {
        let linked = |path: &&Path| [Some(path.to_path_buf()), path.canonicalize().ok()];
        let paths = paths.iter().flat_map(linked).flatten();
        let mut paths: Vec<_> = paths.map(|path| path.display().to_string()).collect();
        paths.dedup();
        paths.retain(|path| self.allows("Write", json!({"file_path": path})));
        paths
    }

    fn allows(&self, tool: &str, args: Value) -> bool {
        let payload = json!({"tool": tool, "args": args});
        let call = json!({"type": "TOOL_CALL", "agent_id": self.agent, "payload": payload});
        Behavior::from_value(call).is_ok_and(|call| {
            let assumptions = Assumptions::default();
            let dry_run = verdict::explain(self.policy, &call, &self.surroundings, &assumptions);
            dry_run.verdict.outcome() == Outcome::Allow
        })
    }
}
