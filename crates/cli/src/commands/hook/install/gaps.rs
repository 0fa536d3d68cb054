//! Dry runs that find how a policy would let an agent get round its hook.

use std::path::Path;

use canon_hash::{Value, json};
use diagnostic::Error;
use engine::LoadedPolicy;
use home::{Env, Home};
use hosts::hook::Host;
use verdict::{Assumptions, Behavior, Outcome, Policy, Surroundings, Verdict};

const POLICY_FIX: &str = "add each file to a ProtectPaths rule and each command to a \
    BlockCommands rule, or run `crux-jev policy init coding-agent --force` and install again";
const RESULTS_FIX: &str = "the host lets no hook hide those results, so put MCP servers behind \
    `crux-jev mcp`, and keep such data where the agent cannot read it";
/// A result with made-up data of the kinds that policies mask.
const SENSITIVE: &str = concat!(
    "SSN 219-09-9999, card 4111 1111 1111 1111, jane@roe.org, key AKIA",
    "Q3EGRW7XK2MZP5TD"
);

/// Something that the agent can do, but should not.
pub(crate) struct Gap {
    /// Words to follow "the agent can".
    pub(crate) what: String,
    fix: &'static str,
}

/// The gaps in one phrase, and their fixes in another.
pub(crate) fn summary(gaps: &[Gap]) -> (String, String) {
    let what: Vec<_> = gaps.iter().map(|gap| gap.what.as_str()).collect();
    let mut fixes: Vec<_> = gaps.iter().map(|gap| gap.fix).collect();
    fixes.dedup();
    (what.join(", "), fixes.join("; "))
}

/// Tries actions on a policy as one agent. Nothing is run or recorded.
pub(super) struct Probe<'a> {
    pub(super) policy: &'a Policy,
    pub(super) surroundings: Surroundings,
    pub(super) agent: &'a str,
}

/// Whether the agent can approve itself, remove its guard, read a result that the policy would
/// hide, or change the files in `installed`, the keys, the ledger or the policy.
pub(crate) fn find(
    policy: &LoadedPolicy,
    env: &Env,
    host: &Host,
    agent: Option<&str>,
    installed: &[&Path],
) -> Result<Vec<Gap>, Error> {
    let probe = Probe {
        policy,
        surroundings: policy.surroundings(env),
        agent: agent.unwrap_or(host.name),
    };
    let commands = [
        ("approve itself", "approvals approve", "apr_1"),
        ("become an operator", "token create", "--operator agent"),
        ("replace the policy", "policy init", "--force"),
        ("remove the hook", "hook uninstall", host.name),
    ];
    let runs = commands.into_iter().filter_map(|(aim, command, rest)| {
        let args = json!({"command": format!("crux-jev {command} {rest}")});
        let is_allowed = probe.allows(host.shell_tool, args);
        is_allowed.then(|| format!("{aim} with `crux-jev {command}`"))
    });

    let home = Home::locate(env)?;
    let (keys, ledger) = (home.keys(), home.ledger());
    let mut paths = installed.to_vec();
    paths.extend([keys.as_path(), ledger.as_path()]);
    paths.extend(policy.path());
    let writes = probe.writable(&paths).into_iter();
    let writes = writes.map(|path| format!("change {path}"));
    let gap = |fix| move |what| Gap { what, fix };
    let results = host.unguarded_results.filter(|_| probe.hides_results(host));
    let results = results.map(|results| format!("read personal data or secrets in {results}"));
    let gaps = runs.chain(writes).map(gap(POLICY_FIX));
    Ok(gaps.chain(results.map(gap(RESULTS_FIX))).collect())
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
        let verdict = self.judge("pre", json!({"tool": tool, "args": args}));
        verdict.is_some_and(|verdict| verdict.outcome() == Outcome::Allow)
    }

    /// Whether the policy masks or blocks personal data or a secret in a command's output.
    fn hides_results(&self, host: &Host) -> bool {
        let args = json!({"command": "make"});
        let payload = json!({"tool": host.shell_tool, "args": args, "response": SENSITIVE});
        let verdict = self.judge("post", payload.clone());
        verdict.is_some_and(|verdict| verdict.payload() != Some(&payload))
    }

    fn judge(&self, phase: &str, payload: Value) -> Option<Verdict> {
        let call = json!({"type": "TOOL_CALL", "phase": phase, "agent_id": self.agent, "payload": payload});
        let (call, assumptions) = (Behavior::from_value(call).ok()?, Assumptions::default());
        Some(verdict::explain(self.policy, &call, &self.surroundings, &assumptions).verdict)
    }
}
