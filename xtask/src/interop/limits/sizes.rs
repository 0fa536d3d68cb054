//! In 512 MiB of address space and 10 seconds, the worst input within each limit works, and input
//! just past it is refused with the limit named.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Result, ensure};
use canon_hash::{MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_INTEGER_DIGITS, MAX_VALUES, Value};

use crate::interop::home::Home;
use crate::process::command;

const POLICY_BYTES: usize = 4 << 20;
const SHELL_BYTES: usize = 1 << 20;

/// A command, and the document that it reads. `@` stands for the value under test.
struct Front {
    args: &'static str,
    document: &'static str,
    works: Expected,
    refusal: i32,
}

/// An exit code, and part of what is printed.
type Expected = (i32, &'static str);

const CALL: &str =
    r#"{"type":"TOOL_CALL","agent_id":"bot","payload":{"tool":"send","args":{"x":@}}}"#;
const SMALL_CALL: &str = r#"{"id":1,"method":"tools/call","params":{"name":"send"}}"#;
const SMALL_RESULT: &str = r#"{"id":1,"result":{"content":[],"done":true}}"#;

const FRONTS: [Front; 8] = [
    Front {
        args: "digest",
        document: "@",
        works: (0, "sha256:"),
        refusal: 2,
    },
    Front {
        args: "govern",
        document: CALL,
        works: (0, r#""outcome":"allow""#),
        refusal: 2,
    },
    Front {
        args: "govern --lines",
        document: r#"{"type":"TOOL_CALL","agent_id":"bot","payload":{"tool":"refund","args":{"amount":900,"x":@}}}"#,
        works: (0, r#""outcome":"escalate""#),
        refusal: 2,
    },
    Front {
        args: "decide --offline-stub",
        document: r#"{"entity":"e","questions":{"q":{"type":"noul"}},"store_state":true,"untrusted":@}"#,
        works: (0, r#""recorded":true"#),
        refusal: 2,
    },
    Front {
        args: "verify --file input",
        document: r#"{"payload":@}"#,
        works: (4, r#""records":1"#),
        refusal: 4,
    },
    Front {
        args: "hook claude",
        document: r#"{"hook_event_name":"PostToolUse","tool_name":"mcp__read","tool_input":{},"tool_response":@}"#,
        works: (0, ""),
        // The result is withheld by the reply, since exit 2 would leave it to the model.
        refusal: 0,
    },
    Front {
        args: "mcp -- sh answer.sh small-result",
        document: r#"{"id":1,"method":"tools/call","params":{"name":"send","arguments":{"x":@}}}"#,
        works: (0, r#""done":true"#),
        refusal: 0,
    },
    Front {
        args: "mcp -- sh answer.sh input",
        document: r#"{"id":1,"result":{"content":[],"done":true,"structuredContent":@}}"#,
        works: (0, r#""done":true"#),
        refusal: 0,
    },
];

/// A value of at most so many bytes, and the limit that it passes, if any. Those within the limits
/// leave a little room for what a command puts around them.
type Shape = (&'static str, fn(usize) -> String, Option<&'static str>);

const SHAPES: [Shape; 13] = [
    ("prose", |room| text("Call me at noon. ", room - 1024), None),
    ("findings", |room| text("a@b.co ", room - 1024), None),
    ("disguises", |room| text("\u{a0}", room - 1024), None),
    ("JSON in a string", json_in_a_string, None),
    ("tiny objects", |_| tiny_objects(MAX_VALUES - 500), None),
    ("zeros", |_| list("0", MAX_VALUES - 64), None),
    ("long list", long_list, None),
    ("nesting", |_| nested(MAX_DEPTH - 8), None),
    ("integer", |_| "7".repeat(MAX_INTEGER_DIGITS), None),
    ("size", |room| text("a", room + 1), Some("32 MiB")),
    ("values", |_| tiny_objects(MAX_VALUES + 500), Some("500000")),
    ("depth", |_| nested(MAX_DEPTH + 1), Some("512 levels")),
    (
        "digits",
        |_| "7".repeat(MAX_INTEGER_DIGITS + 1),
        Some("4300"),
    ),
];

pub(super) fn run(binary: &Path) -> Result<()> {
    let mut trials = Trials {
        binary,
        count: 0,
        failed: 0,
    };
    documents(&mut trials)?;
    policies(&mut trials)?;
    commands(&mut trials)?;
    names_and_facts(&mut trials)?;
    let Trials { count, failed, .. } = trials;
    ensure!(failed == 0, "{failed} of {count} inputs failed");
    println!("{count} inputs at the limits passed");
    Ok(())
}

fn documents(trials: &mut Trials<'_>) -> Result<()> {
    for front in &FRONTS {
        for (name, value, limit) in SHAPES {
            let room = MAX_DOCUMENT_BYTES + 1 - front.document.len();
            let document = front.document.replace('@', &value(room));
            let expected = match limit {
                // It builds no tree, so it counts no values.
                Some("500000") if front.args == "digest" => front.works,
                Some(limit) => (front.refusal, limit),
                None => front.works,
            };
            trials.run(name, front.args, &document, expected)?;
        }
    }
    let lines = format!("{}\n", list("0", MAX_VALUES - 1)).repeat(2);
    trials.run("junk", "verify --file input", &lines, (4, "999998"))
}

fn policies(trials: &mut Trials<'_>) -> Result<()> {
    for (name, rule) in [
        ("names", "kind = 'Block'\ntools = ['t@']"),
        ("globs", "kind = 'Block'\ntools = ['t@_[ab]?']"),
        ("conditions", "kind = 'Block'\nwhen = 'args.amount > @'"),
    ] {
        let rules = (0..)
            .map(|n: u32| format!("[[rule]]\nid = 'r@'\n{rule}\n").replace('@', &n.to_string()));
        let mut policy = String::new();
        for rule in rules {
            if policy.len() + rule.len() > POLICY_BYTES {
                break;
            }
            policy += &rule;
        }
        trials.run(name, "policy check input", &policy, (0, "sha256:"))?;
    }
    for (pattern, most) in [("k@-[a-z]+", 4096), (r"k@-\w{20}", 64)] {
        let rule = format!("id = 'r@'\nkind = 'RedactToolArg'\narg = 'a'\npattern = '{pattern}'");
        for (count, expected) in [(most, (0, "sha256:")), (most + 1, (2, "128 MiB"))] {
            let numbered = |n: u32| format!("[[rule]]\n{}\n", rule.replace('@', &n.to_string()));
            let policy: String = (0..count).map(numbered).collect();
            trials.run(pattern, "policy check input", &policy, expected)?;
        }
    }
    let past = "#".repeat(POLICY_BYTES + 1);
    trials.run("size", "policy check input", &past, (2, "4 MiB"))
}

fn commands(trials: &mut Trials<'_>) -> Result<()> {
    let filled = |start: &str, unit: &str, end: &str| {
        let room = SHELL_BYTES - start.len() - end.len();
        format!("{start}{}{end}", unit.repeat(room / unit.len()))
    };
    let groups = |depth| format!("{}ls{}", "( ".repeat(depth), " )".repeat(depth));
    let (allowed, stopped) = ((0, r#""outcome":"allow""#), (5, "git reset --hard"));
    for (name, command, expected) in [
        ("a file", filled("cat > a <<E\n", "$x line\n", "E"), allowed),
        ("late", filled("echo ", "a", "; git reset --hard"), stopped),
        ("groups", groups(30), allowed),
        ("size", filled("echo ", "a", "") + "a", (5, "1048576")),
        ("depth", groups(65), (5, "64 levels")),
        ("commands", filled("", "a;", ""), (5, "too much to check")),
        (
            "braces",
            filled(": ", "{a,b}", ""),
            (5, "too much to check"),
        ),
    ] {
        let call = CALL.replace(
            r#""x":@"#,
            &format!(r#""command":{}"#, Value::from(command)),
        );
        trials.run(&format!("shell: {name}"), "govern", &call, expected)?;
    }
    Ok(())
}

fn names_and_facts(trials: &mut Trials<'_>) -> Result<()> {
    let done = (0, "fact_id");
    for (past, id, name, fact) in [
        (0, (0, "allow"), done, done),
        (1, (2, "256"), (2, "1,024"), (2, "32 MiB")),
    ] {
        let call = CALL.replace("bot", &"b".repeat(256 + past));
        trials.run("id", "govern", &call.replace('@', "0"), id)?;
        let put = format!("fact put e {}", "k".repeat(1024 + past));
        trials.run("key", &put, "text", name)?;
        let text = "a".repeat(MAX_DOCUMENT_BYTES + past);
        trials.run("size", "fact put e k", &text, fact)?;
    }
    Ok(())
}

struct Trials<'a> {
    binary: &'a Path,
    count: u32,
    failed: u32,
}

impl Trials<'_> {
    /// Runs one command in a fresh home, on the file `input`, which is also its stdin.
    fn run(&mut self, name: &str, args: &str, input: &str, expected: Expected) -> Result<()> {
        let home = Home::of(self.binary)?;
        home.text(&["policy", "init"])?;
        home.govern()?;
        home.write("answer.sh", "head -n 1 > /dev/null; cat \"$1\"")?;
        home.write("small-result", SMALL_RESULT)?;
        let mut stdin = home.write("input", input)?;
        if args.ends_with("answer.sh input") {
            stdin = home.write("small-call", SMALL_CALL)?;
        }

        let printed = File::create(home.path("printed"))?;
        let mut capped = command("timeout");
        capped.args(["10", "prlimit", "--as=536870912", "--core=0"]);
        capped.arg(self.binary).args(args.split(' '));
        capped.stdin(File::open(stdin)?);
        capped.stdout(printed.try_clone()?).stderr(printed);
        // Else glibc reserves 64 MiB for each thread, which is no memory but counts against the cap.
        home.enter(&mut capped).env("MALLOC_ARENA_MAX", "1");
        let status = capped.status()?;
        let printed = fs::read_to_string(home.path("printed"))?;

        self.count += 1;
        let (code, part) = expected;
        // A crash is neither a result nor a refusal, even where the exit code hides it.
        let crashed = ["memory allocation", "panic", "timed_out"].map(|it| printed.contains(it));
        if status.code() != Some(code) || !printed.contains(part) || crashed.contains(&true) {
            self.failed += 1;
            println!("{args:.40}, {name}: wanted {expected:?}, got {status}: {printed:.300}");
        }
        Ok(())
    }
}

/// A JSON string of `unit`s.
fn text(unit: &str, room: usize) -> String {
    format!("\"{}\"", unit.repeat((room - 2) / unit.len()))
}

fn list(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

fn nested(depth: usize) -> String {
    format!(
        r#"{}"a@b.co"{}"#,
        r#"{"a":"#.repeat(depth),
        "}".repeat(depth)
    )
}

/// The costliest tree: objects of one member, each of which masking must copy.
fn tiny_objects(values: usize) -> String {
    list(&nested(99), values / 100)
}

/// At the limits of size and of values at once.
fn long_list(room: usize) -> String {
    let count = MAX_VALUES - 64;
    list(&text("a@b.co ", room / count - 1), count)
}

fn json_in_a_string(room: usize) -> String {
    let item = r#"{\"a\":\"a@b.co\"}"#;
    format!("\"{}\"", list(item, (room - 1024) / (item.len() + 1)))
}
