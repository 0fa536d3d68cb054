//! Ties `EVALUATOR_VERSION` to verdicts, as `fixtures/README.md` describes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use canon_hash::{Value, json};
use verdict::{Behavior, EVALUATOR_VERSION};

use crate::support::*;

/// Each is a shadow rule, so that a verdict reports them all. The policy never changes.
const RULES: [&str; 9] = [
    "kind = 'BlockDangerousCommands'",
    "kind = 'ProtectPaths'; paths = ['.claude/settings.json', '$CRUX_JEV_HOME']",
    "kind = 'ProtectPaths'; paths = '.env'; reads = true",
    "kind = 'BlockCommands'; commands = ['kubectl', 'git push']; except = 'kubectl get'",
    "kind = 'RedactPII'; types = ['ssn', 'email', 'card', 'iban', 'phone', 'ip', 'name', 'address', 'dob']",
    "kind = 'RedactSecrets'; whole_values = 'block'",
    "kind = 'RedactToolArg'; tools = 'note'; arg = 'text'; pattern = '\\d{4}'",
    "kind = 'RequireApproval'; tools = 'pay'; when = 'args.amount > 500'",
    r#"kind = 'Block'; tools = 'pay'; when = '!args.to.matches(r"^\w+$")'"#,
];

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

fn corpus() -> Vec<Behavior> {
    let read = |path: PathBuf| fs::read_to_string(path).unwrap();
    let cases = crate::shipped::cases().into_iter();
    let mut corpus: Vec<_> = cases
        .map(|it| Behavior::from_value(it.get("behavior").unwrap().clone()).unwrap())
        .collect();
    // A `§` splits made-up secrets, to keep them away from scanners.
    let calls = read(repository("fixtures/verdicts/calls.txt")).replace('§', "");
    corpus.extend(crate::tool_shapes::calls(&calls));
    for file in fs::read_dir(repository("crates/shell-guard/tests/cases")).unwrap() {
        let path = file.unwrap().path();
        let tool = match path.file_name().unwrap().to_str().unwrap() {
            name if name.starts_with("powershell") => "PowerShell",
            name if name.starts_with("sql") => "execute_sql",
            _ => "Bash",
        };
        let as_call = |line: &str| call(tool, json!({"command": line.replace('⏎', "\n")}));
        corpus.extend(
            read(path)
                .lines()
                .filter(|it| !it.starts_with("## "))
                .map(as_call),
        );
    }
    corpus
}

fn short_digest(value: &Value) -> String {
    canon_hash::digest(value).unwrap().to_string()[7..17].to_owned()
}

#[test]
fn verdicts_change_only_with_the_evaluators_version() {
    let rules = RULES.map(|rule| format!("{rule}; mode = 'shadow'"));
    let policy = policy(&rules.each_ref().map(String::as_str));
    let judged = |behavior: Behavior| {
        let verdict = short_digest(&judge(&policy, &behavior).summary());
        (short_digest(&behavior.to_value()), (verdict, behavior))
    };
    let verdicts: BTreeMap<_, _> = corpus().into_iter().map(judged).collect();

    let file = repository(&format!(
        "fixtures/verdicts/evaluator-{EVALUATOR_VERSION}.txt"
    ));
    if std::env::var_os("PIN_VERDICTS").is_some() && !file.exists() {
        let lines = verdicts
            .iter()
            .map(|(input, (verdict, _))| format!("{input} {verdict}\n"));
        fs::write(&file, lines.collect::<String>()).unwrap();
    }
    let pinned = fs::read_to_string(file).expect("this version's verdicts are pinned");
    let pinned: Vec<_> = pinned.lines().filter_map(|it| it.split_once(' ')).collect();
    let found = pinned
        .iter()
        .filter_map(|(input, then)| Some((then, verdicts.get(*input)?)));
    assert!(
        found.clone().count() * 10 > pinned.len() * 9,
        "a tenth of the pinned inputs are gone"
    );
    let changed = found.filter(|(then, (now, _))| *then != now);
    let changed: Vec<_> = changed
        .map(|(_, (_, it))| it.payload().to_string())
        .collect();
    assert!(
        changed.is_empty(),
        "raise EVALUATOR_VERSION: these get another verdict: {changed:#?}"
    );
}
