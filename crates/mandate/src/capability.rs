//! What a mandate grants and an executor demands.

use std::str::FromStr;

use crate::Error;

/// One thing that may be done, such as calling one tool. No constructor makes a wildcard.
///
/// Names come from the agent, so `%`, `:` and `*` in them are escaped in the [`id`](Self::id): a
/// tool named `*` is granted that tool alone. Constructors and `FromStr` all take the plain name.
///
/// ```
/// use mandate::Capability;
///
/// let demanded: Capability = "llm:call:llama3:8b".parse()?;
/// assert_eq!(demanded, Capability::llm_call("llama3:8b"));
/// assert_eq!(demanded.id(), "llm:call:llama3%3A8b");
/// # Ok::<(), mandate::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Capability {
    id: String,
}

impl Capability {
    /// `family:verb:name`.
    pub fn new(family: &str, verb: &str, name: &str) -> Self {
        let escape = |part: &str| {
            part.replace('%', "%25")
                .replace(':', "%3A")
                .replace('*', "%2A")
        };
        Self {
            id: [family, verb, name].map(escape).join(":"),
        }
    }

    /// `tool:call:name`.
    pub fn tool_call(name: &str) -> Self {
        Self::new("tool", "call", name)
    }

    /// `llm:call:model`.
    pub fn llm_call(model: &str) -> Self {
        Self::new("llm", "call", model)
    }

    /// `sor:write:target.field`, a write to a system of record.
    pub fn sor_write(target: &str, field: &str) -> Self {
        Self::new("sor", "write", &format!("{target}.{field}"))
    }

    /// The escaped form that a token carries.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// A grant covers this if it has as many parts, each identical or exactly `*`.
    pub(crate) fn is_covered_by(&self, grant: &str) -> bool {
        let (granted, demanded) = (grant.split(':'), self.id.split(':'));
        granted.clone().count() == demanded.clone().count()
            && granted
                .zip(demanded)
                .all(|(granted, demanded)| granted == "*" || granted == demanded)
    }
}

/// Everything after the second colon is the plain name. Nothing is unescaped, or a mandate for the
/// tool `a:b` would also open the tool `a%3Ab`.
impl FromStr for Capability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.splitn(3, ':').collect::<Vec<_>>()[..] {
            [family, verb, name] if ![family, verb, name].contains(&"") => {
                Ok(Self::new(family, verb, name))
            }
            _ => Err(Error::InvalidCapability),
        }
    }
}
