//! The work: seeded, so that every run and every peer gets the same.

use canon_hash::{Value, json};
use fastrand::Rng;
use verdict::Outcome;

pub(crate) const MEGABYTE: usize = 1_000_000;

/// Support mail, logs and code. Each `#` becomes a digit.
const LINES: [&str; 14] = [
    "Grüße aus Köln! Die Lieferung für Herrn Müller verzögert sich um # Tage. ",
    "La réunion de l’équipe est déplacée à jeudi, après la revue du déploiement. ",
    "Señora Núñez asked for a summary of order 4#### ($1,2##.00) by the end of the week. ",
    "The deployment finished without errors, although the second region needed another attempt before its health checks passed.\n",
    "Nothing else changed since the last review, so the remaining steps can go ahead as planned. ",
    "The customer wrote \"it still fails after the update\" and attached two screenshots of the settings page. ",
    "We rotated the access key last month, and the token service has been stable ever since.\n\n",
    "If the import stops halfway, run it again: rows that are already present are skipped rather than duplicated. ",
    "2031-04-1#T10:1#:0#Z INFO request 9f3c#b1a-77de-4abc-8#2e-45a7c91b27f# took 1## ms\n",
    "{\"status\": \"shipped\", \"items\": [#, 1#], \"version\": \"2.1#.0\"}\n",
    "fn total(prices: &[u32]) -> u32 { prices.iter().sum() }\n",
    "Thank you for your patience while we looked into this, and sorry for the trouble that it caused. ",
    "Please keep the original packaging until the courier has confirmed the collection date. ",
    "Most of the time went into waiting for the database, which suggests that an index is missing.\n",
];

fn digits(pattern: &str, rng: &mut Rng) -> String {
    let digit = |symbol| {
        if symbol == '#' {
            rng.char('1'..='9')
        } else {
            symbol
        }
    };
    pattern.chars().map(digit).collect()
}

/// At least `bytes` of text with nothing to find.
pub(crate) fn prose(bytes: usize, rng: &mut Rng) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        let line = rng.choice(LINES).unwrap_or_default();
        text += &digits(line, rng);
    }
    text
}

/// Prose with a value after every `gap` bytes or so, and those values.
pub(crate) fn planted(
    bytes: usize,
    gap: usize,
    value: fn(&mut Rng) -> String,
) -> (String, Vec<String>) {
    let (mut rng, mut text, mut values) = (Rng::with_seed(1), String::new(), Vec::new());
    while text.len() < bytes {
        let value = value(&mut rng);
        text += &prose(gap, &mut rng);
        text += &format!("They sent {value} in their reply.\n");
        values.push(value);
    }
    (text, values)
}

/// An SSN, an email address, a card number or an IBAN.
pub(crate) fn personal(rng: &mut Rng) -> String {
    let pattern = rng.choice([
        "2##-##-####",
        "4##-##-####",
        "a.reader##@example.com",
        "billing-###@mail.example.org",
        "5555 5555 5555 4444",
        "4111111111111111",
        "DE89 3704 0044 0532 0130 00",
        "GB82WEST12345698765432",
    ]);
    digits(pattern.unwrap_or_default(), rng)
}

/// A random string in the shape of a GitHub, GitLab, Stripe or AWS credential.
pub(crate) fn secret(rng: &mut Rng) -> String {
    let (prefix, length) = match rng.u8(..4) {
        0 => ("ghp_", 36),
        1 => ("glpat-", 20),
        2 => ("sk_live_", 24),
        _ => {
            return (0..16).fold("AKIA".to_owned(), |id, _| {
                format!("{id}{}", rng.uppercase())
            });
        }
    };
    prefix
        .chars()
        .chain((0..length).map(|_| rng.alphanumeric()))
        .collect()
}

pub(crate) fn tool_call(agent: &str, session: &str, tool: &str, args: Value) -> Value {
    json!({"type": "TOOL_CALL", "agent_id": agent, "session_id": session, "payload": {"tool": tool, "args": args}})
}

/// One of a stream of tool calls, and what the starter policy makes of it. Of every ten, two hold
/// personal data, one is blocked, and the rest have nothing to find.
pub(crate) fn behavior(number: usize) -> (Value, Outcome) {
    let rng = &mut Rng::with_seed(number as u64);
    let (tool, args) = match number % 10 {
        0 | 5 => {
            let body = format!("{} They sent {} today.", prose(300, rng), personal(rng));
            ("send_email", json!({"to": "billing", "body": body}))
        }
        1 | 6 => (
            "refund",
            json!({"order": rng.u32(..99_999), "amount": rng.u32(..500)}),
        ),
        2 | 7 => (
            "shell",
            json!({"command": "git status --short && cargo test --quiet | tail -n 20"}),
        ),
        9 => ("shell", json!({"command": "git reset --hard origin/main"})),
        _ => ("search", json!({"query": prose(60, rng), "limit": 10})),
    };
    let (agent, session) = (
        format!("agent-{}", number % 23),
        format!("s{}", number / 1000),
    );
    let outcome = if number % 10 == 9 {
        Outcome::Block
    } else {
        Outcome::Allow
    };
    (tool_call(&agent, &session, tool, args), outcome)
}

/// A policy that blocks each of this many tools on a condition.
pub(crate) fn tool_rules(count: usize, when: &str) -> String {
    let rule = |n| {
        format!(
            "[[rule]]\nid = 'limit-{n}'\nkind = 'Block'\ntools = ['tool_{n}']\nwhen = '{when}'\n"
        )
    };
    (0..count).map(rule).collect()
}
