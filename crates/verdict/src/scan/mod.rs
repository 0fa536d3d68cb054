//! Finds and masks PII and secrets at any depth of a payload: in strings, keys, numbers, and JSON
//! that sits inside a string.

mod coverage;
mod document;
mod edit;
mod findings;
mod label;
mod masker;
mod siblings;
mod strings;
mod verbatim;
mod walk;

use std::fmt::Write;

use canon_hash::Value;
use detect::Kinds;

use coverage::Coverage;
pub use document::masked;
pub(crate) use document::masked_knowing;
use edit::Edit;
pub(crate) use findings::render_key;
pub use findings::{Finding, Findings};
use label::Label;
use masker::Masker;
pub(crate) use verbatim::Verbatim;
use walk::Scalar;
pub(crate) use walk::is_json;

use crate::policy::Rule;
use crate::session::{Issuer, Place};
use crate::{Behavior, Obligation, Phase};

/// What one PII or secret rule looks for, and where.
#[derive(Debug)]
pub(crate) struct Scan {
    pub(crate) kinds: Kinds,
    /// Dotted paths from the payload that are left alone.
    pub(crate) except: Vec<String>,
    /// Whether its masks are placeholders.
    pub(crate) reversible: bool,
    pub(crate) restore: Vec<Place>,
}

impl Scan {
    pub(crate) fn obligation(
        &self,
        rule: &Rule,
        found: Findings,
        restored: Vec<String>,
    ) -> Obligation {
        Obligation::Redact {
            rule_id: rule.id.clone(),
            types: self.kinds.iter().map(|it| it.name().to_owned()).collect(),
            except: self.except.clone(),
            restored,
            found,
        }
    }

    /// The paths of this call that get their real values, and so are left alone too.
    pub(crate) fn restored_paths(
        &self,
        behavior: &Behavior,
    ) -> impl Iterator<Item = &str> + use<'_> {
        let tool = behavior.tool().filter(|_| behavior.phase() == Phase::Pre);
        let places = self
            .restore
            .iter()
            .filter(|it| tool.is_some_and(|tool| it.tool.matches(tool)));
        Vec::from_iter(places.map(|place| place.path.as_str())).into_iter()
    }
}

/// JSON inside strings is nested past the limit, so part of it was not read.
#[derive(Clone, Copy, Debug)]
struct TooDeep;

/// The part of a payload that detectors cover, as JSON text.
pub(crate) struct Covered {
    behavior: Behavior,
    /// After an action, the member that holds its result. Before it, the whole payload is covered.
    member: Option<&'static str>,
    json: Result<String, &'static str>,
}

/// What one rule found.
#[derive(Default)]
pub(crate) struct Report {
    pub(crate) found: Findings,
    /// If masking would turn the action into another, what to tell the agent.
    pub(crate) unmaskable: Option<&'static str>,
}

impl Covered {
    pub(crate) fn of(behavior: &Behavior) -> Self {
        let payload = behavior.payload();
        let member = (behavior.phase() == Phase::Post).then_some("response");
        let value = member.and_then(|name| payload.get(name)).unwrap_or(payload);
        let mut json = String::new();
        let json = write!(json, "{value}").map(|()| json);
        Self {
            behavior: behavior.clone(),
            member,
            json: json.map_err(|_| "the payload is nested too deeply to search"),
        }
    }

    /// A rule that masks says which parts of the action must stay `verbatim`.
    pub(crate) fn find(
        &self,
        scan: &Scan,
        verbatim: Option<&Verbatim<'_>>,
        issuer: &Issuer,
    ) -> Result<Report, &'static str> {
        let mut report = Report::default();
        self.walk(&[scan], Masker::listing(&[scan], issuer), &mut |scalar| {
            report.found.note(self.member, &scalar);
            report.unmaskable = report.unmaskable.or_else(|| verbatim?.objection(&scalar));
        })?;
        Ok(report)
    }

    fn walk(
        &self,
        scans: &[&Scan],
        mut masker: Masker<'_>,
        visit: &mut dyn FnMut(Scalar<'_>),
    ) -> Result<Vec<Edit>, &'static str> {
        let mut label = Label::root(Coverage::of_scans(scans, &self.behavior));
        if let Some(member) = self.member {
            label = label.member(member.into(), None);
        }
        walk::walk(
            label,
            self.json.as_deref().map_err(|cause| *cause)?,
            0,
            &mut masker,
            visit,
        )
        .map_err(|TooDeep| "JSON is nested inside strings more than 8 times")
    }
}

/// The Behavior's payload with the findings of all these rules masked. Those that overlap merge.
pub(crate) fn redact(
    behavior: &Behavior,
    scans: &[&Scan],
    issuer: &mut Issuer,
) -> Result<Value, &'static str> {
    let covered = Covered::of(behavior);
    let edits = covered.walk(scans, Masker::issuing(scans, issuer), &mut |_| ())?;
    let json = covered.json?;
    let json = edit::apply(&json, &edits).unwrap_or(json);
    let masked = canon_hash::parse_non_finite(json.as_bytes())
        .map_err(|_| "the result would be larger than the limit for a document")?;
    match covered.member {
        None => Ok(masked),
        Some(member) => Ok(behavior.payload_with(member, masked)),
    }
}
