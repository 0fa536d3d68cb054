//! Checks that no crate depends on what its job rules out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Context, Result, ensure};

use crate::process;

/// Something that a crate may be denied, and the packages that provide it. `x*` matches a prefix.
struct Ban(&'static str, &'static [&'static str]);

const SIBLING: Ban = Ban("a sibling", &["cruxjev-*", "crux-jev"]);
const HTTP_CLIENT: Ban = Ban(
    "an HTTP client",
    &["ureq", "reqwest", "attohttpc", "curl", "isahc", "minreq"],
);
const HTTP: Ban = Ban(
    "HTTP",
    &[
        "http",
        "httparse",
        "hyper",
        "axum",
        "actix-web",
        "tiny_http",
    ],
);
const SQL: Ban = Ban(
    "SQL",
    &[
        "rusqlite",
        "libsqlite3-sys",
        "postgres*",
        "tokio-postgres",
        "sqlx*",
        "diesel",
    ],
);
const ASYNC: Ban = Ban(
    "an async runtime",
    &["tokio", "async-std", "smol", "async-executor"],
);
const KEYS: Ban = Ban(
    "signing keys",
    &["ed25519-dalek", "ring", "p256", "aws-lc-rs", "openssl"],
);
const CLOCK: Ban = Ban("a clock", &["chrono", "time", "web-time", "quanta"]);
const RANDOMNESS: Ban = Ban("randomness", &["getrandom", "rand*", "fastrand"]);
const FILES: Ban = Ban("I/O", &["tempfile", "dirs", "walkdir", "mio", "socket2"]);
/// Cargo unifies features, so one turned on here would change how a user's own JSON is read.
const JSON_FEATURE: Ban = Ban("a serde_json feature", &["serde_json/*"]);

const EVALUATOR: Ban = Ban("the evaluator", &["cruxjev-verdict"]);
const FRONT_END: Ban = Ban("a front end's framework", &["clap*", "axum*", "hyper"]);
const PURE: &[Ban] = &[
    CLOCK,
    RANDOMNESS,
    KEYS,
    FILES,
    HTTP,
    HTTP_CLIENT,
    SQL,
    ASYNC,
];

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Transitive,
    /// For front ends, which reach everything through the other crates.
    Direct,
}
use Reach::{Direct, Transitive};

/// By folder under `crates/`. The table in docs/architecture.md says the same.
const RULES: &[(&str, Reach, &[Ban])] = &[
    (
        "canon-hash",
        Transitive,
        &[SIBLING, JSON_FEATURE, HTTP, HTTP_CLIENT, SQL, ASYNC],
    ),
    ("detect", Transitive, &[SIBLING]),
    ("shell-guard", Transitive, &[SIBLING]),
    ("diagnostic", Transitive, PURE),
    ("outcome", Transitive, PURE),
    ("verdict", Transitive, PURE),
    ("llm-wire", Transitive, PURE),
    ("receipt", Transitive, &[HTTP, HTTP_CLIENT, SQL, ASYNC]),
    ("tlog", Transitive, &[HTTP, HTTP_CLIENT, SQL, ASYNC]),
    (
        "mandate",
        Transitive,
        &[EVALUATOR, HTTP, HTTP_CLIENT, SQL, ASYNC],
    ),
    ("http-agent", Transitive, &[SQL, ASYNC]),
    (
        "jev-client",
        Transitive,
        &[Ban("the Crux client", &["cruxjev-crux-client"]), SQL, ASYNC],
    ),
    (
        "crux-client",
        Transitive,
        &[Ban("the Jev client", &["cruxjev-jev-client"]), SQL, ASYNC],
    ),
    ("ledger", Transitive, &[EVALUATOR, HTTP, HTTP_CLIENT]),
    ("home", Transitive, &[EVALUATOR, HTTP, HTTP_CLIENT]),
    ("audit", Transitive, &[HTTP, HTTP_CLIENT]),
    ("decide", Transitive, &[EVALUATOR, FRONT_END]),
    ("engine", Transitive, &[FRONT_END]),
    ("gate", Transitive, &[SQL, ASYNC, FRONT_END]),
    ("hosts", Transitive, &[SQL, ASYNC, FRONT_END]),
    ("server", Direct, &[SQL, KEYS]),
    ("cli", Direct, &[SQL, KEYS]),
    ("testkit", Direct, &[]),
];

/// Every feature of a crate but `schema`, which only writes the OpenAPI document.
fn shipped_features(manifest: &std::path::Path) -> Result<String> {
    let text = std::fs::read_to_string(manifest)?;
    let section = text
        .lines()
        .skip_while(|line| *line != "[features]")
        .skip(1);
    let lines = section.take_while(|line| !line.starts_with('['));
    let names = lines.filter_map(|line| Some(line.split_once(" = [")?.0));
    let shipped: Vec<_> = names.filter(|name| *name != "schema").collect();
    Ok(shipped.join(","))
}

pub(crate) fn run() -> Result<()> {
    let mut faults = Vec::new();
    for entry in std::fs::read_dir(process::root().join("crates"))? {
        let name = entry?.file_name();
        let has_rule = RULES.iter().any(|rule| name == rule.0);
        ensure!(
            has_rule,
            "crates/{} has no row in xtask/src/deps.rs",
            name.display()
        );
    }
    for (folder, reach, bans) in RULES {
        let manifest = process::root()
            .join("crates")
            .join(folder)
            .join("Cargo.toml");
        // One crate at a time, since others' features would leak in, and with all of its own, since
        // the program ships with all of them.
        let tree = process::output(
            process::command(env!("CARGO"))
                .args([
                    "tree",
                    "--edges=normal,no-proc-macro",
                    "--prefix=depth",
                    "--format= {p}|{f}",
                    "--color=never",
                ])
                .arg(format!("--features={}", shipped_features(&manifest)?))
                .arg("--manifest-path")
                .arg(manifest),
        )?;
        faults.extend(Graph::parse(&tree)?.faults(*reach, bans));
    }
    ensure!(
        faults.is_empty(),
        "forbidden dependencies:\n  {}",
        faults.join("\n  ")
    );
    let checked = RULES.len();
    println!("{checked} crates depend on nothing that is forbidden to them");
    Ok(())
}

/// What each package depends on. An optional feature counts as a dependency named `package/feature`.
struct Graph {
    root: String,
    edges: BTreeMap<String, BTreeSet<String>>,
}

impl Graph {
    /// Reads lines of the form `DEPTH NAME VERSION…|FEATURES`.
    fn parse(tree: &str) -> Result<Self> {
        let mut edges = BTreeMap::<String, BTreeSet<String>>::new();
        let mut ancestors = Vec::<&str>::new();
        for line in tree.lines() {
            let unreadable = || format!("cannot read this line of `cargo tree`: {line}");
            let (depth, rest) = line.split_once(' ').with_context(unreadable)?;
            let (name, rest) = rest.split_once(' ').with_context(unreadable)?;
            let (_, features) = rest.rsplit_once('|').with_context(unreadable)?;
            ancestors.truncate(depth.parse().with_context(unreadable)?);
            if let Some(parent) = ancestors.last() {
                edges
                    .entry((*parent).to_owned())
                    .or_default()
                    .insert(name.to_owned());
            }
            ancestors.push(name);
            let optional = features
                .split([',', ' '])
                .filter(|feature| !["", "(*)", "default", "std"].contains(feature));
            edges
                .entry(name.to_owned())
                .or_default()
                .extend(optional.map(|feature| format!("{name}/{feature}")));
        }
        let root = (*ancestors.first().context("`cargo tree` printed nothing")?).to_owned();
        Ok(Self { root, edges })
    }

    /// The shortest path to each banned package.
    fn faults(&self, reach: Reach, bans: &[Ban]) -> Vec<String> {
        let mut faults = Vec::new();
        let mut seen = BTreeSet::new();
        let mut queue = VecDeque::from([(self.root.as_str(), self.root.clone())]);
        while let Some((parent, path)) = queue.pop_front() {
            for child in self.edges.get(parent).into_iter().flatten() {
                if !seen.insert(child) {
                    continue;
                }
                let path = format!("{path} -> {child}");
                match bans.iter().find(|ban| ban.covers(child)) {
                    Some(Ban(what, _)) => faults.push(format!("{path} ({what})")),
                    None if reach == Transitive => queue.push_back((child, path)),
                    None => {}
                }
            }
        }
        faults
    }
}

impl Ban {
    fn covers(&self, name: &str) -> bool {
        self.1
            .iter()
            .any(|pattern| match pattern.strip_suffix('*') {
                // A pattern for packages does not match their features.
                Some(prefix) => name
                    .strip_prefix(prefix)
                    .is_some_and(|rest| !rest.contains('/')),
                None => name == *pattern,
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `packages` are `DEPTH NAME` or `DEPTH NAME FEATURES`, below the crate in `folder`.
    fn faults(folder: &str, packages: &[&str]) -> Vec<String> {
        let mut tree = format!("0 cruxjev-{folder} v0.1.0 (/some where)|extra\n");
        for package in packages {
            let words: Vec<_> = package.split(' ').collect();
            tree += &format!(
                "{} {} v1.0.0|{}\n",
                words[0],
                words[1],
                words[2..].join(" ")
            );
        }
        let (_, reach, bans) = RULES.iter().find(|rule| rule.0 == folder).unwrap();
        Graph::parse(&tree).unwrap().faults(*reach, bans)
    }

    #[test]
    fn a_library_fails_on_an_indirect_dependency() {
        assert_eq!(
            faults(
                "receipt",
                &[
                    "1 sha2",
                    "2 digest",
                    "1 helper",
                    "2 rusqlite",
                    "3 libsqlite3-sys"
                ]
            ),
            ["cruxjev-receipt -> helper -> rusqlite (SQL)"]
        );
    }

    #[test]
    fn a_front_end_fails_only_on_a_direct_dependency() {
        assert!(faults("cli", &["1 cruxjev-engine", "2 ring", "2 rusqlite"]).is_empty());
        assert_eq!(
            faults("server", &["1 cruxjev-engine", "2 ring", "1 ring"]),
            ["cruxjev-server -> ring (signing keys)"]
        );
    }

    #[test]
    fn the_hasher_takes_no_sibling_and_no_serde_json_feature() {
        assert!(faults("canon-hash", &["1 serde_json default,std (*)"]).is_empty());
        assert_eq!(
            faults(
                "canon-hash",
                &[
                    "1 cruxjev-detect",
                    "1 serde_json default,preserve_order,std"
                ]
            ),
            [
                "cruxjev-canon-hash -> cruxjev-detect (a sibling)",
                "cruxjev-canon-hash -> serde_json -> serde_json/preserve_order (a serde_json feature)"
            ]
        );
    }

    #[test]
    fn unreadable_output_does_not_pass() {
        assert!(Graph::parse("").is_err());
        assert!(Graph::parse("└── ring v0.17.0|").is_err());
    }
}
