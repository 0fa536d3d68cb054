//! An engine in a fresh home, with a clock that the test moves.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use canon_hash::{Value, json};
use engine::{Engine, LoadedPolicy};
use home::Env;
use jiff::Timestamp;
use tempfile::TempDir;
use verdict::{Behavior, Decision, Policy};

pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) policy: LoadedPolicy,
    seconds: Arc<AtomicI64>,
    _home: TempDir,
}

pub(crate) fn policy(text: &str) -> LoadedPolicy {
    Policy::parse(text).unwrap().into()
}

pub(crate) fn call(tool: &str, args: Value) -> Behavior {
    call_by("bot", "s1", tool, args)
}

pub(crate) fn call_by(agent: &str, session: &str, tool: &str, args: Value) -> Behavior {
    let payload = json!({"tool": tool, "args": args});
    Behavior::from_value(
        json!({"type": "TOOL_CALL", "agent_id": agent, "session_id": session, "payload": payload}),
    )
    .unwrap()
}

impl Rig {
    pub(crate) fn new(policy: &str) -> Self {
        Self::with_env(policy, Env::default())
    }

    pub(crate) fn with_env(text: &str, env: Env) -> Self {
        let home = tempfile::tempdir().unwrap();
        let seconds = Arc::new(AtomicI64::new(1_800_000_000));
        let clock = Arc::clone(&seconds);
        let engine = Engine::from_env(&env.with("CRUX_JEV_HOME", home.path()))
            .unwrap()
            .with_clock(move || Timestamp::from_second(clock.load(Ordering::SeqCst)).unwrap());
        Self {
            engine,
            policy: policy(text),
            seconds,
            _home: home,
        }
    }

    pub(crate) fn change(self, change: impl FnOnce(Engine) -> Engine) -> Self {
        Self {
            engine: change(self.engine),
            ..self
        }
    }

    pub(crate) fn wait(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, Ordering::SeqCst);
    }

    pub(crate) fn govern(&self, behavior: &Behavior) -> Decision {
        self.engine.govern(&self.policy, behavior).unwrap()
    }

    pub(crate) fn outcome(&self, behavior: &Behavior) -> &'static str {
        self.govern(behavior).outcome().as_str()
    }

    /// Whether any file of the home holds `text`.
    pub(crate) fn holds(&self, text: &str) -> bool {
        std::fs::read_dir(self.engine.home().path())
            .unwrap()
            .any(|file| {
                String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap())
                    .contains(text)
            })
    }
}
