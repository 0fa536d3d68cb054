//! One call to the real Jev. It costs money, so the test is skipped unless `JEV_LIVE=1`.

use super::text;
use crate::sandbox::{Sandbox, repository};

#[test]
fn a_live_decision_is_recorded_and_verifies() {
    let env = home::Env::from_process();
    if env.text("JEV_LIVE").as_deref() != Some("1") {
        return eprintln!("skipped: JEV_LIVE=1 makes one billed call");
    }
    let key_file = env
        .path("JEV_CREDENTIAL_FILE")
        .unwrap_or_else(|| env.expand("~/.config/typesafe/api_key".as_ref()));
    let mut sandbox = Sandbox::new();
    sandbox.set("JEV_CREDENTIAL_FILE", key_file.display());
    for name in ["TYPESAFE_API_KEY", "TYPESAFE_BASE_URL", "HTTPS_PROXY"] {
        sandbox.set(name, env.text(name).unwrap_or_default());
    }

    let result = sandbox
        .run(&[&repository("examples/decide-shell-command.json")])
        .json(0);
    assert!(result["answers"]["block"]["noul"].as_f64().is_some());
    sandbox
        .run(&[
            "verify",
            "--entity",
            "agent:build-bot",
            &text(&result["receipt_id"]),
        ])
        .exits(0);
}
