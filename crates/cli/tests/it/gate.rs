//! `fixtures/gate-suite.json`, on the local ledger and against `serve`. Python's tests run it too.

use canon_hash::{Value, json};
use diagnostic::Error;
use engine::GateOptions;
use gate::{Gate, Rewrite};
use verdict::Behavior;

use crate::sandbox::{Sandbox, repository};

/// The settings of one caller: a home, or a server's URL and a token.
type Settings = Vec<(&'static str, String)>;
/// Takes one step, and gives its result or its error's code.
type Runner = fn(&Settings, &Value) -> Result<Value, String>;

#[test]
fn the_suite_passes_from_rust() {
    run_suite(|settings, step| {
        let env = (settings.iter()).fold(home::Env::default(), |env, (name, value)| {
            env.with(name, value)
        });
        let gate = GateOptions::default().open(&env, |_| {}).unwrap();
        in_rust(&*gate, step).map_err(|error| error.code().into())
    });
}

fn in_rust(gate: &dyn Gate, step: &Value) -> Result<Value, Error> {
    let (id, limit) = (text(&step["id"]), step["limit"].as_u64());
    Ok(match text(&step["do"]) {
        "govern" => canon_hash::to_value(
            &gate.govern(&Behavior::from_value(behavior(step))?, Rewrite::Possible)?,
        ),
        "list" => {
            canon_hash::to_value(&gate.approvals(step["all"] != true, limit.unwrap_or(u64::MAX))?)
        }
        "show" => canon_hash::to_value(&gate.approval(id)?),
        ruling => Ok(gate
            .rule_on(id, canon_hash::from_value(ruling.into())?, "on-call", None)?
            .1
            .into()),
    }?)
}

#[test]
fn the_suite_passes_from_the_command_line() {
    run_suite(|settings, step| {
        let (id, all) = (
            text(&step["id"]),
            if step["all"] == true { "--all" } else { "" },
        );
        let limit = step
            .get("limit")
            .map_or(String::new(), |limit| format!("--limit {limit}"));
        let (words, member) = match text(&step["do"]) {
            "govern" => ("govern".into(), None),
            "list" => (format!("approvals list {all} {limit}"), Some("approvals")),
            "show" => (format!("approvals show {id}"), None),
            ruling => (
                format!("approvals {ruling} {id} --by on-call"),
                Some("receipt_id"),
            ),
        };
        let client = client(settings);
        let ran = client.pipe(
            behavior(step).to_string(),
            &Vec::from_iter(words.split_whitespace()),
        );
        assert!(!client.home().exists());
        let result = canon_hash::parse_strict(ran.stdout.as_bytes()).unwrap();
        match (ran.code, text(&result["outcome"])) {
            (2, "") => Err(text(&result["code"]).into()),
            (0, "" | "allow") | (5, "block") | (6, "escalate") => {
                Ok(member.map_or(&result, |name| &result[name]).clone())
            }
            _ => panic!("{ran:#?}"),
        }
    });
}

fn run_suite(run: Runner) {
    let suite =
        canon_hash::parse_strict(&std::fs::read(repository("fixtures/gate-suite.json")).unwrap())
            .unwrap();
    let policy: Vec<_> = suite["policy"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .collect();
    let cases = suite["cases"].as_object().unwrap();
    assert_eq!(suite["count"], cases.len() as u64);
    for ((name, steps), is_remote) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
        let owner = Sandbox::new();
        owner.save("home/policy.toml", policy.join("\n"));
        let server = is_remote.then(|| owner.serve(&[]));
        let [agent, operator] =
            [("--agent", "bot"), ("--operator", "on-call")].map(|(role, name)| match &server {
                Some(server) => remote(&server.url, &owner.token(role, name)),
                None => vec![("CRUX_JEV_HOME", owner.home().display().to_string())],
            });
        // A step without an id is about the request that was opened last.
        let mut request = Value::Null;
        for mut step in steps.as_array().unwrap().clone() {
            step.as_object_mut()
                .unwrap()
                .entry("id".into())
                .or_insert(request.clone());
            let result = run(
                if step["do"] == "govern" {
                    &agent
                } else {
                    &operator
                },
                &step,
            );
            let passed = match (&result, step.get("expect")) {
                (Err(code), _) => step["error"] == code.as_str(),
                (Ok(result), Some(expected)) => holds(result, expected),
                (Ok(receipt_id), None) => {
                    step["error"].is_null() && text(receipt_id).starts_with("r_")
                }
            };
            assert!(passed, "{name}, remote: {is_remote}\n{step}\n{result:?}");
            request = (result.unwrap_or_default()["approval"]
                .get("request_id")
                .cloned())
            .unwrap_or(request);
        }
    }
}

/// Whether `result` is `expected`, apart from members of objects that `expected` leaves out.
fn holds(result: &Value, expected: &Value) -> bool {
    match (result, expected) {
        (_, Value::Object(members)) => members
            .iter()
            .all(|(name, value)| holds(&result[name.as_str()], value)),
        (Value::Array(items), Value::Array(expected)) => {
            items.len() == expected.len() && items.iter().zip(expected).all(|(a, b)| holds(a, b))
        }
        _ => result == expected,
    }
}

fn behavior(step: &Value) -> Value {
    json!({"type": "TOOL_CALL", "agent_id": "bot", "payload": {"tool": &step["tool"], "args": &step["args"]}})
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn remote(url: &str, token: &str) -> Settings {
    vec![
        ("CRUX_JEV_URL", url.into()),
        ("CRUX_JEV_TOKEN", token.into()),
    ]
}

fn client(settings: &Settings) -> Sandbox {
    let mut client = Sandbox::new();
    for (name, value) in settings {
        client.set(name, value);
    }
    client
}

#[test]
fn a_server_takes_lines_lists_past_one_page_and_lets_no_agent_approve() {
    let owner = Sandbox::new();
    owner.save(
        "home/policy.toml",
        "max_pending = 201\nrule = [{id = 'ask', kind = 'RequireApproval', tools = ['refund']}]",
    );
    let server = owner.serve(&[]);
    let agent = client(&remote(&server.url, &owner.token("--agent", "bot")));
    let line = |order: u64| {
        format!(
            "{}\n",
            behavior(&json!({"tool": "refund", "args": {"order": order}}))
        )
    };
    agent
        .pipe(
            (0..201).map(line).collect::<String>(),
            &["govern", "--lines"],
        )
        .exits(0);

    let listed = agent.run(&["approvals", "list"]).json(0);
    assert_eq!(listed["approvals"].as_array().unwrap().len(), 201);
    assert_eq!(listed, owner.run(&["approvals", "list"]).json(0));
    let approve = [
        "approvals",
        "approve",
        text(&listed["approvals"][0]["request_id"]),
    ];
    assert_eq!(agent.run(&approve).json(2)["code"], "operator_required");
    assert_eq!(
        agent.run(&["doctor"]).json(0)["checks"][0]["name"],
        "server"
    );
    drop(server);
    assert_eq!(
        agent.pipe(line(0), &["govern"]).json(1)["code"],
        "server_unreachable"
    );
    agent.run(&["doctor"]).exits(1);
    assert!(!agent.home().exists());
}

#[test]
fn a_command_that_cannot_use_the_server_refuses_and_makes_no_home() {
    let server = testkit::Server::start(|_| testkit::Response::close());
    let client = client(&remote(server.url(), "tok_1"));
    let request = r#"{"entity": "e", "questions": {"q": {"type": "noul"}}}"#;
    let commands = "audit list, audit verify, audit checkpoint, audit erase --all, audit migrate, key show, key rotate, \
        token list, passkey list, policy init, policy check, decide --offline-stub, fact put e k, fact list e, history e, \
        receipt show r_1, verify r_1, replay --entity e k, mandate verify --capability a:b:c";
    for command in commands.split(", ") {
        let ran = client
            .pipe(request, &Vec::from_iter(command.split(' ')))
            .exits(2);
        assert!(
            ran.stderr.contains("needs_local_home"),
            "{command}: {ran:?}"
        );
    }
    assert_eq!(
        client.run(&["govern", "--policy", "mine.toml"]).json(2)["code"],
        "policy_with_url"
    );
    assert!(!client.home().exists());
    assert_eq!(server.connections(), 0);
    client
        .pipe(request, &["decide", "--offline-stub", "--ledger"])
        .exits(0);
}
