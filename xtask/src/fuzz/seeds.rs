//! Each target's first inputs, taken from the vectors, the samples and the tests' cases.

use std::fs;

use anyhow::{Result, ensure};
use canon_hash::Value;

use crate::interop::tools;
use crate::process::root;
use crate::vectors;

type Seeds = Result<Vec<Vec<u8>>>;

pub(super) fn of(target: &str) -> Seeds {
    let mut sources = match target {
        "json" => vec![
            members("canon-hash", "input_json"),
            members("canon-hash", "input_hex"),
            files("examples/*.json"),
        ],
        "cbor" => vec![
            members("body", "body_hex"),
            members("record", "claims_json"),
            files("fixtures/ledger-v1/*.cose"),
        ],
        "keyring" => vec![
            members("keyring", "keyring_json"),
            members("mandate", "jwks_json"),
            members("checkpoint", "log_keys"),
            files("fixtures/ledger-v1/*.pem"),
        ],
        "mandate" => vec![members("mandate", "token")],
        "proof" => vec![
            members("tlog-proof", "proof"),
            members("checkpoint", "note"),
            files("fixtures/ledger-v1/*.tlog-proof"),
        ],
        "bundle" => vec![files("fixtures/ledger-v1/*.jsonl")],
        "shell" => vec![lines("crates/shell-guard/tests/cases/*.txt")],
        "policy" => vec![files("examples/*.json"), files("policies/*.toml"), rules()],
        _ => Vec::new(),
    };
    sources.push(lines(&format!("fuzz/seeds/{target}.txt")));
    let seeds = sources.into_iter().collect::<Result<Vec<_>>>()?.concat();
    ensure!(!seeds.is_empty(), "it has no seeds");
    Ok(seeds)
}

fn files(pattern: &str) -> Seeds {
    let paths = tools::files(&[pattern])?.into_iter();
    paths.map(|path| Ok(fs::read(root().join(path))?)).collect()
}

/// One to a line, with `⏎` for a line break.
fn lines(pattern: &str) -> Seeds {
    let text = String::from_utf8(files(pattern)?.concat())?;
    let cases = text.lines().map(|line| line.replace('⏎', "\n"));
    Ok(cases.map(String::into_bytes).collect())
}

/// The manual's examples, which cover every kind of rule.
fn rules() -> Seeds {
    let page = fs::read_to_string(root().join("docs/policy.md"))?;
    let blocks = page.split("```toml\n").skip(1);
    let blocks = blocks.filter_map(|block| block.split("```").next());
    Ok(blocks.map(Vec::from).collect())
}

/// What the cases of one file of vectors have under `name`.
fn members(file: &str, name: &str) -> Seeds {
    let path = root().join(vectors::FOLDER).join(format!("{file}.v1.json"));
    let file = canon_hash::parse(&fs::read(path)?)?;
    let cases = file.get("cases").and_then(Value::as_array);
    let cases = cases.into_iter().flatten().chain(file.get("defaults"));
    cases
        .filter_map(|case| case.get(name))
        .flat_map(|member| match member {
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        })
        .filter_map(Value::as_str)
        .map(|text| match name.ends_with("_hex") {
            true => Ok(const_hex::decode(text)?),
            false => Ok(text.into()),
        })
        .collect()
}
