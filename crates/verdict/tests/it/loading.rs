use std::path::Path;

use verdict::{Behavior, Policy, templates};

use crate::support::*;

#[test]
fn a_rule_that_would_miss_silently_does_not_load() {
    // Each rule starts on line 2, with its id on line 3.
    for (rule, line, expected) in [
        (
            "kind = 'Blokc'",
            4,
            "unknown rule kind `Blokc`; did you mean `Block`?",
        ),
        (
            "kind = 'Block'; tool = ['x']",
            5,
            "unknown key `tool`; did you mean `tools`?",
        ),
        ("knid = 'Block'", 4, "did you mean `kind`?"),
        ("kind = 'Block'; types = ['ssn']", 5, "unknown key `types`"),
        (
            "kind = 'Block'; mode = 'shadwo'",
            5,
            "did you mean `shadow`?",
        ),
        (
            "kind = 'Block'; when = \"tool.beginswith('drop_')\"",
            5,
            "unknown method `beginswith`",
        ),
        (
            "kind = 'Block'; when = \"tool beginswith 'drop_'\"",
            5,
            "beginswith",
        ),
        (
            "kind = 'Block'; when = \"tool.startswith('drop_')\"",
            5,
            "did you mean `startsWith`?",
        ),
        (
            "kind = 'Block'; when = \"tool_nmae == 'wire'\"",
            5,
            "unknown variable `tool_nmae`; did you mean `tool`?",
        ),
        (
            "kind = 'Block'; when = 'len(args) > 1'",
            5,
            "unknown function `len`",
        ),
        (
            "kind = 'Block'; when = 'tool.contains()'",
            5,
            "wrong number of arguments",
        ),
        (
            "kind = 'Block'; when = 'args.l.exists(x, y > 1)'",
            5,
            "unknown variable `y`",
        ),
        (
            "kind = 'Block'; when = 'args.l.all(x, true) && x'",
            5,
            "unknown variable `x`",
        ),
        (
            "kind = 'Block'; when = 'subject.approval.grantd'",
            5,
            "subject.approval.granted",
        ),
        (
            "kind = 'Block'; when = \"type == 'TOOLCALL'\"",
            5,
            "did you mean `TOOL_CALL`?",
        ),
        (
            "kind = 'Block'; when = \"tool.matches('(')\"",
            5,
            "not a valid regular expression: unclosed group",
        ),
        (
            "kind = 'Block'; when = 'tool.matches(args.p)'",
            5,
            "pattern written out",
        ),
        ("kind = 'Block'; when = 'args.amount >'", 5, "not valid CEL"),
        ("kind = 'Block'; when = '1 > 2'", 5, "could never fire"),
        (
            "kind = 'Block'; when = 'args.amount + 1'",
            5,
            "true or false",
        ),
        (
            "kind = 'Block'; when = 'response == 1'",
            5,
            "phase = \"post\"",
        ),
        (
            "kind = 'RedactPII'; when = 'subject.approval.granted'",
            5,
            "cannot depend on `subject`",
        ),
        ("kind = 'Block'; tools = []", 5, "`tools` is empty"),
        (
            "kind = 'Block'; tools = [; 'a',; 'b[']",
            7,
            "not a valid glob",
        ),
        ("kind = 'Block'; tools = ['a|b']", 5, "not a name or a glob"),
        ("kind = 'Block'; tools = ['a,b']", 5, "not a name or a glob"),
        ("kind = 'Block'; tools = ['drop ']", 5, "could never fire"),
        (
            "kind = 'Block'; tools = ['a']; models = ['b']",
            6,
            "could never fire",
        ),
        (
            "kind = 'RouteToModel'; model = 'm'; tools = ['a']",
            6,
            "could never fire",
        ),
        (
            "kind = 'RewriteResponse'; criterion = 'c'; phase = 'pre'",
            6,
            "could never fire",
        ),
        ("kind = 'FilterTools'", 4, "could never fire"),
        (
            "kind = 'RedactPII'; types = ['emial']",
            5,
            "did you mean `email`?",
        ),
        (
            "kind = 'RedactToolArg'; arg = 'a'; pattern = '(?=x)'",
            6,
            "not a valid regular expression",
        ),
        ("kind = 'RateLimit'; max = 1", 2, "`window` is missing"),
        (
            "kind = 'RateLimit'; max = -1; window = 1",
            5,
            "`max` must be",
        ),
        (
            "kind = 'RateLimit'; max = 1; window = 'soon'",
            6,
            "`window` must be a duration",
        ),
        (
            "kind = 'RateLimit'; max = 1; window = 0",
            6,
            "`window` must be a duration",
        ),
        (
            "kind = 'AskJev'; question = 'q'; threshold = 50",
            6,
            "from 0 to 1",
        ),
        (
            "kind = 'AskJev'; question = 'q'; threshold = nan",
            6,
            "from 0 to 1",
        ),
        (
            "kind = 'AskJev'; question = 'q'; action = 'allow'",
            6,
            "unknown `action` value",
        ),
        (
            "kind = 'ProtectPaths'; paths = ['$CRUXJEV_HOME']",
            5,
            "did you mean `$CRUX_JEV_HOME`?",
        ),
        (
            "kind = 'ProtectPaths'; paths = ['*.{pem,key}']",
            5,
            "not a valid path glob",
        ),
        (
            "kind = 'BlockCommands'; commands = ['/bin/rm']",
            5,
            "not a program's name",
        ),
        (
            "kind = 'Block'; [[rule]]; id = 'r1'; kind = 'Block'",
            6,
            "line 2 already has the id `r1`",
        ),
        ("kind = 'Block'; [[rules]]", 5, "did you mean `rule`?"),
        (
            "kind = 'Block'; default = 'block'",
            5,
            "above the first `[[rule]]`",
        ),
        ("kind\u{a0}= 'Block'", 4, "no-break space"),
        ("kind = “Block”", 4, "curly quotes"),
        ("kind = 'Block'\rmode = 'shadow'", 4, "LF or CRLF"),
        ("kind = 'Block'; kind = 'Allow'", 5, "not valid TOML"),
        (
            "kind = 'Block'; [[test]]; name = 'n'; tool = 't'; expect = 'block'; rule = 'r2'",
            9,
            "unknown rule `r2`",
        ),
    ] {
        let error = Policy::parse(&source("", &[rule]))
            .map(drop)
            .expect_err(rule);
        let shown = format!("{}; {}", error.message(), error.fix());
        assert!(
            error.line() == line && shown.contains(expected),
            "{rule}: line {}: {shown}",
            error.line()
        );
    }
}

#[test]
fn an_empty_newer_or_vast_file_is_refused() {
    let refusal = |text: &str| Policy::parse(text).unwrap_err().to_string();
    assert!(refusal("# nothing yet\n").contains("no rules"));
    assert!(refusal("version = 2\nnovelty = 1").contains("format 2 is not supported"));
    assert!(refusal(&"#".repeat(Policy::MAX_BYTES + 1)).contains("4 MiB"));
}

#[test]
fn a_load_error_repeats_no_secret() {
    for rule in [
        format!("kind = '{TOKEN}'"),
        format!("kind = 'Block'; when = \"tool '{TOKEN}'\""),
        format!("kind = {TOKEN}"),
    ] {
        let error = Policy::parse(&source("", &[&rule])).unwrap_err();
        assert!(!format!("{error:?}").contains(TOKEN), "{error}");
    }
}

#[test]
fn a_name_may_hold_emoji() {
    let name = "ops 👨\u{200d}🔧";
    assert_eq!(
        Policy::parse(&format!("name = '{name}'\ndefault = 'allow'"))
            .unwrap()
            .name(),
        name
    );
}

#[test]
fn durations_may_be_seconds_or_words() {
    for (written, seconds) in [
        ("90", 90),
        ("'90'", 90),
        ("'1m'", 60),
        ("'1h 30m'", 5400),
        ("'2 minutes'", 120),
        ("'1d'", 86_400),
    ] {
        let policy = Policy::parse(&format!("default = 'allow'\nmandate_ttl = {written}")).unwrap();
        assert_eq!(policy.mandate_ttl().as_secs(), seconds, "{written}");
    }
}

#[test]
fn the_hash_ignores_layout_and_tests_but_not_meaning() {
    let plain = "name = 'é \"x\"'\n[[rule]]\nid = 'a'\nkind = 'AskJev'\nthreshold = 0.00002\nquestion = \"one\\ntwo\"\n";
    let saved = "\u{feff}# note\r\nname='é \"x\"'\r\n\r\n[[rule]]\r\nquestion = '''\r\none\r\ntwo'''\r\nthreshold = 2e-5\r\n\
        kind = \"AskJev\" # note\r\nid = \"a\"\r\n[[test]]\r\nname = 'n'\r\ntool = 't'\r\nexpect = 'allow'";
    let policy = Policy::parse(plain).unwrap();
    let canonical = "name = \"é \\\"x\\\"\"\n\n[[rule]]\nid = \"a\"\nkind = \"AskJev\"\nquestion = \"one\\u000atwo\"\nthreshold = 2e-05\n";
    assert_eq!(policy.canonical(), canonical);
    // From `sha256sum`.
    assert_eq!(
        policy.hash(),
        "sha256:9c84c0006f95b00dcced76fd5eeac2eed26e8914e426848bdcf0ae19491596e1"
    );
    assert_eq!(Policy::parse(saved).unwrap().hash(), policy.hash());
    assert_ne!(
        Policy::parse(&plain.replace("two", "Two")).unwrap().hash(),
        policy.hash()
    );
}

#[test]
fn canonical_text_loads_to_the_same_hash() {
    let asks =
        policy(&["kind = 'AskJev'; question = { instructions = 'q', criteria = { true = 'y' } }"]);
    let shipped =
        [templates::STARTER, templates::CODING_AGENT].map(|text| Policy::parse(text).unwrap());
    for policy in shipped.into_iter().chain([asks, Policy::none()]) {
        assert_eq!(
            Policy::parse(policy.canonical()).unwrap().hash(),
            policy.hash()
        );
    }
}

#[test]
fn the_shipped_policies_pass_their_own_tests() {
    for text in [templates::STARTER, templates::CODING_AGENT] {
        let policy = Policy::parse(text).unwrap();
        let results = policy.run_tests();
        assert!(
            results.len() >= 6 && results.iter().all(|case| case.failure.is_none()),
            "{results:#?}"
        );
        assert_eq!(policy.warnings(), []);
        // The file is copied into the home, which holds no such value in plain text.
        let kinds = [detect::Kind::Ssn, detect::Kind::Card, detect::Kind::Secret]
            .into_iter()
            .collect();
        assert_eq!(detect::find(text, kinds), []);
    }
}

#[test]
fn the_repositorys_examples_get_the_verdicts_that_the_manual_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path: &str| std::fs::read_to_string(root.join(path)).unwrap();
    let starter = Policy::parse(templates::STARTER).unwrap();
    for (name, expected) in [
        ("send-email", "allow pii_redacted mask-pii"),
        ("tool-result", "allow pii_redacted mask-pii"),
        ("big-refund", "escalate approval_required big-refunds"),
        (
            "dangerous-command",
            "block dangerous_command dangerous-commands",
        ),
    ] {
        let example = Behavior::parse(read(&format!("examples/{name}.json")).as_bytes()).unwrap();
        assert_eq!(gist(&judge(&starter, &example)), expected);
    }
}

#[test]
fn regular_expressions_share_a_budget() {
    let rules = [
        "kind = 'RedactToolArg'; arg = 'a'; pattern = '[a-z]+'",
        r#"kind = 'Block'; when = "tool.matches('[a-z]+')""#,
    ]
    .repeat(2049);
    let load = |count| Policy::parse(&source("", &rules[..count]));
    assert_eq!(load(4096).unwrap().rule_count(), 4096);
    assert!(load(4097).unwrap_err().to_string().contains("128 MiB"));
}
