//! The bearer tokens of `serve`. The ledger keeps each one's hash, and whom it stands for.

use std::fmt;
use std::str::FromStr;

use diagnostic::Error;
use home::keys::random;
use home::{OpenHome, clock, record};
use jiff::{SignedDuration, Timestamp};
use ledger::{Filter, Reader};
use receipt::{Content, TokenChange};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const KIND: &str = "token";
const PREFIX: &str = "cjt_";
const VERSION: u64 = 1;
const MAX_NAME_BYTES: usize = 128;
/// The name on what the home's owner records.
const OWNER: &str = "operator";

/// Whom a token stands for, and what it may do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Names the token without revealing it.
    pub id: String,
    /// The `agent_id` of its Decisions, or the name on its rulings.
    pub name: String,
    /// Agent or operator.
    pub role: Role,
    /// What an agent may do besides having its own actions judged.
    pub scopes: Vec<Scope>,
    /// An operator's groups, which a rule's `approvers` can name.
    #[serde(default)]
    pub groups: Vec<String>,
    /// When the token was made.
    pub created_at: Timestamp,
    /// When it stops working, if ever.
    pub expires_at: Option<Timestamp>,
    /// The name as records spell it: now, and in the ledger's first format.
    #[serde(skip)]
    pub(crate) labels: [String; 2],
}

/// What a token is made with.
#[derive(Debug, Clone, Copy)]
pub struct NewToken<'a> {
    /// Whom it stands for.
    pub name: &'a str,
    /// Agent or operator.
    pub role: Role,
    /// What else an agent may do.
    pub scopes: &'a [Scope],
    /// An operator's groups.
    pub groups: &'a [String],
    /// How long it works, if not for good.
    pub lifetime: Option<SignedDuration>,
    /// Who makes it, for the record.
    pub by: &'a str,
}

/// The two kinds of caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Has its actions judged, and reads its own records.
    Agent,
    /// Rules on approvals, and holds every scope.
    Operator,
}

/// Something more that an agent may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Scope {
    /// Read trusted context, and its own observations.
    #[serde(rename = "query:read")]
    QueryRead,
    /// Write trusted context.
    #[serde(rename = "facts:write")]
    FactsWrite,
    /// With `facts:write`, mint model receipts.
    #[serde(rename = "sessions:write")]
    SessionsWrite,
    /// Read its own receipts on the Crux routes.
    #[serde(rename = "receipts:read")]
    ReceiptsRead,
    /// Ask Jev at the server's expense.
    #[serde(rename = "decide:run")]
    DecideRun,
    /// Read the metrics.
    #[serde(rename = "metrics:read")]
    MetricsRead,
    /// Read everything, other agents' records included.
    #[serde(rename = "admin:read")]
    AdminRead,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    v: u64,
    sha256: String,
    identity: Identity,
}

/// [`issue`], for a token that has no groups and never expires.
///
/// # Errors
/// As [`issue`].
pub fn create(
    home: &OpenHome,
    name: &str,
    role: Role,
    scopes: &[Scope],
) -> Result<(String, Identity), Error> {
    let new = NewToken {
        name,
        role,
        scopes,
        groups: &[],
        lifetime: None,
        by: OWNER,
    };
    issue(home, new)
}

/// Makes a token. Its text is returned this once, and is never stored.
///
/// # Errors
/// The name is malformed or belongs to the other role, a group or the lifetime is unusable, or the
/// ledger cannot be written.
pub fn issue(home: &OpenHome, new: NewToken<'_>) -> Result<(String, Identity), Error> {
    let NewToken {
        name, role, scopes, ..
    } = new;
    check_name(name, role)?;
    new.groups.iter().try_for_each(|it| check_group(it, role))?;
    let token = format!("{PREFIX}{}", const_hex::encode(random::<32>()?));
    let (id, sha256) = fingerprint(&token);
    let now = clock::to_millisecond(home.now());
    let expires_at = new.lifetime.map(|it| expiry(now, it)).transpose()?;
    let held = |scope: &Scope| role == Role::Operator || scopes.contains(scope);
    home.write(|writer, keychain| {
        // Records name their actor and not its role, so one name must mean one of them.
        let others = all(writer, now)?;
        if others.iter().any(|it| it.name == name && it.role != role) {
            return Err(Error::invalid(
                "name_taken",
                "an agent and an operator cannot share a name",
            )
            .with_fix("choose another name"));
        }
        let identity = Identity {
            id,
            name: name.into(),
            role,
            scopes: Scope::ALL.into_iter().filter(held).collect(),
            groups: new.groups.into(),
            created_at: now,
            expires_at,
            labels: keychain.labels(name),
        };
        let stored = Stored {
            v: VERSION,
            sha256,
            identity,
        };
        let value = canon_hash::to_vec(&stored)?;
        let expires = expires_at.unwrap_or(Timestamp::MAX);
        writer.put_credential(KIND, &stored.identity.id, &value, expires, now)?;
        let change = stored.identity.to_record();
        record::append_token(
            writer,
            keychain,
            new.by,
            Content::TokenCreation,
            change,
            now,
        )?;
        Ok((token, stored.identity))
    })
}

/// Whom `token` stands for, unless it is unknown, expired or revoked.
///
/// # Errors
/// The ledger cannot be read.
pub fn authenticate(home: &OpenHome, token: &str) -> Result<Option<Identity>, Error> {
    let (id, sha256) = fingerprint(token);
    let stored = stored_token(home, &id)?;
    Ok(stored
        .filter(|it| it.sha256 == sha256)
        .map(|it| it.identity))
}

/// The token with this [`Identity::id`], unless it is expired or revoked. An id is no secret, so
/// this authenticates nobody: it tells whether a session that began with the token may go on.
///
/// # Errors
/// The ledger cannot be read.
pub fn find(home: &OpenHome, id: &str) -> Result<Option<Identity>, Error> {
    Ok(stored_token(home, id)?.map(|stored| stored.identity))
}

/// Every token in force, oldest first.
///
/// # Errors
/// The ledger cannot be read.
pub fn list(home: &OpenHome) -> Result<Vec<Identity>, Error> {
    home.read(|reader, _| all(reader, home.now()))
}

/// Revokes the token with this id, or every token with this name, and returns them. The record
/// names `by` as who did it.
///
/// # Errors
/// There is none (`token_not_found`), or the ledger cannot be written.
pub fn revoke(home: &OpenHome, id_or_name: &str, by: &str) -> Result<Vec<Identity>, Error> {
    home.write(|writer, keychain| {
        let now = home.now();
        let mut tokens = all(writer, now)?;
        tokens.retain(|token| token.id == id_or_name || token.name == id_or_name);
        if tokens.is_empty() {
            return Err(
                Error::not_found("token_not_found", "no token has this id or name")
                    .with_fix("see `crux-jev token list`"),
            );
        }
        for token in &tokens {
            writer.remove_credential(KIND, &token.id)?;
            let change = token.to_record();
            record::append_token(writer, keychain, by, Content::TokenRevocation, change, now)?;
        }
        Ok(tokens)
    })
}

fn stored_token(home: &OpenHome, id: &str) -> Result<Option<Stored>, Error> {
    home.read(|reader, keychain| {
        let Some(value) = reader.credential(KIND, id, home.now())? else {
            return Ok(None);
        };
        let mut stored = Stored::parse(&value)?;
        stored.identity.labels = keychain.labels(&stored.identity.name);
        Ok(Some(stored))
    })
}

impl Identity {
    /// Whether it holds `scope`. `admin:read` stands for every scope that only reads.
    pub fn may(&self, scope: Scope) -> bool {
        let reads = matches!(
            scope,
            Scope::QueryRead | Scope::ReceiptsRead | Scope::MetricsRead
        );
        self.role == Role::Operator
            || self.scopes.contains(&scope)
            || (reads && self.scopes.contains(&Scope::AdminRead))
    }

    /// Whether `actor`, as a record spells it, is this caller.
    pub fn is(&self, actor: &str) -> bool {
        !actor.is_empty() && self.labels.iter().any(|label| label == actor)
    }

    /// Whether it may read what `actor` recorded.
    pub fn sees(&self, actor: &str) -> bool {
        self.is(actor) || self.may(Scope::AdminRead)
    }

    /// The one actor whose records it may read, or `None` if it may read all.
    pub fn confined_to(&self) -> Option<&str> {
        (!self.may(Scope::AdminRead)).then_some(&self.name)
    }

    /// Selects the records that it may read.
    pub fn visible_records(&self) -> Filter {
        let [label, first] = self.labels.clone();
        Filter {
            actor: self.confined_to().map(|_| label.clone()),
            aliases: Vec::from_iter((label != first).then_some((label, first))),
            ..Filter::default()
        }
    }

    fn to_record(&self) -> TokenChange {
        TokenChange {
            token_id: self.id.clone(),
            name: self.name.clone(),
            role: self.role.as_str().into(),
            scopes: self.scopes.iter().map(Scope::to_string).collect(),
            groups: self.groups.clone(),
            expires_at: self.expires_at.map(clock::milliseconds),
        }
    }
}

impl Role {
    /// The spelling in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Operator => "operator",
        }
    }
}

impl Scope {
    const ALL: [Self; 7] = [
        Self::QueryRead,
        Self::FactsWrite,
        Self::SessionsWrite,
        Self::ReceiptsRead,
        Self::DecideRun,
        Self::MetricsRead,
        Self::AdminRead,
    ];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Scope {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        canon_hash::from_value(name.trim().into()).map_err(|_| {
            let known = Self::ALL.map(|scope| scope.to_string()).join(", ");
            Error::invalid("unknown_scope", format!("the scopes are {known}"))
        })
    }
}

impl Stored {
    fn parse(json: &[u8]) -> Result<Self, Error> {
        let value = canon_hash::parse_strict(json)?;
        if value.get("v").is_none_or(|version| version != VERSION) {
            return Err(
                Error::unavailable("token_too_new", "a token was made by a newer release")
                    .with_fix("upgrade crux-jev"),
            );
        }
        Ok(canon_hash::from_value(value)?)
    }
}

fn all(reader: &mut Reader<'_>, now: Timestamp) -> Result<Vec<Identity>, Error> {
    let mut tokens = reader
        .credentials(KIND, now)?
        .iter()
        .map(|(_, value)| Ok(Stored::parse(value)?.identity))
        .collect::<Result<Vec<_>, Error>>()?;
    tokens.sort_by_key(|token| token.created_at);
    Ok(tokens)
}

/// A token's id and hash. It holds 256 random bits, so a slow hash would add nothing.
fn fingerprint(token: &str) -> (String, String) {
    let sha256 = const_hex::encode(Sha256::digest(token));
    (format!("t_{sha256:.16}"), sha256)
}

fn check_name(name: &str, role: Role) -> Result<(), Error> {
    let plain = |c: char| c.is_alphanumeric() || "._-:@/+".contains(c);
    let problem = if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(plain) {
        "a name is 1 to 128 bytes of letters, digits and . _ - : @ / +"
    } else if role == Role::Operator && name.starts_with("group:") {
        "in a rule's approvers, `group:` starts the name of a group"
    } else if role == Role::Agent && name == OWNER {
        "`operator` is the name on what the home's owner records"
    } else {
        return Ok(());
    };
    Err(Error::invalid("bad_name", problem).with_fix("choose another name"))
}

fn check_group(group: &str, role: Role) -> Result<(), Error> {
    let (problem, fix) = if role == Role::Agent {
        ("an agent has no groups", "leave out --group")
    } else if group.starts_with("group:") {
        (
            "only a policy writes `group:` before a group",
            "give the name alone, as in --group managers",
        )
    } else if !(1..=MAX_NAME_BYTES).contains(&group.len())
        || group.trim() != group
        || group.contains(diagnostic::is_invisible)
    {
        (
            "a group is 1 to 128 bytes of visible text, with no space around it",
            "choose another name",
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid("bad_group", problem).with_fix(fix))
}

fn expiry(now: Timestamp, lifetime: SignedDuration) -> Result<Timestamp, Error> {
    let expiry = now.checked_add(lifetime).ok().filter(|at| *at > now);
    expiry.map(clock::to_millisecond).ok_or_else(|| {
        Error::invalid(
            "bad_lifetime",
            "a token must expire at a time in the future",
        )
        .with_fix("give a lifetime such as 8h or 30d")
    })
}
