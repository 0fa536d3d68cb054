//! What may vouch for a value: the user's prompt, or a tool's result.

use std::sync::Arc;

use canon_hash::{Value, json};

use super::paths::{Reading, leaves};
use super::words::values;
use crate::policy::{
    Effect, Fields, Flaw, Pattern, PolicyError, Rule, Selection, dotted_path, keys,
};
use crate::text::label;
use crate::{Behavior, BehaviorKind, Phase};

/// The members of an MCP result, and of the wrapper that Gemini CLI puts around one.
const ENVELOPE: [&str; 6] = [
    "content",
    "structuredContent",
    "isError",
    "_meta",
    "llmContent",
    "returnDisplay",
];

#[derive(Debug)]
pub(super) struct Source {
    /// The same for the same source in any rule or policy.
    pub(super) id: String,
    /// `None` for the prompt.
    tool: Option<Pattern>,
    pub(super) field: Option<String>,
}

impl Source {
    pub(super) fn read(fields: &Fields<'_>) -> Result<Vec<Self>, PolicyError> {
        let prompt = |word: &str| match word {
            "prompt" => Ok(Self {
                id: word.into(),
                tool: None,
                field: None,
            }),
            _ => Err(Flaw::new(
                format!("`{}` is not a source", label(word)),
                "write \"prompt\", or a table such as { tool = \"lookup\", field = \"email\" }",
            )),
        };
        fields.words_or_tables("from", prompt, |table| {
            table.allow_only(keys::SOURCE)?;
            let tool = Pattern::parse(table.required("tool", Fields::name)?);
            let tool = tool.map_err(|flaw| table.fault("tool", flaw))?;
            let field = table.name("field")?.map(field_path).transpose();
            let field = field.map_err(|flaw| table.fault("field", flaw))?;
            Ok(Self {
                id: json!([tool.source(), field.as_deref()]).to_string(),
                tool: Some(tool),
                field,
            })
        })
    }

    /// Whether this Behavior, once allowed, speaks for the source. A prompt does not if the front
    /// end only relays what a model or a file said.
    pub(super) fn is(&self, behavior: &Behavior) -> bool {
        let payload = behavior.payload();
        match (&self.tool, behavior.phase()) {
            (None, Phase::Pre) => {
                behavior.kind() == BehaviorKind::PromptSubmit && payload["relayed"] != json!(true)
            }
            (Some(glob), Phase::Post) => {
                behavior.tool().is_some_and(|tool| glob.matches(tool))
                    && payload["response"].get("isError") != Some(&json!(true))
                    && !behavior.has_truncated_args()
            }
            _ => false,
        }
    }

    /// The values at the source's `field` of a result.
    pub(super) fn values_in(&self, response: &Value) -> Vec<String> {
        let Some(field) = &self.field else {
            return Vec::new();
        };
        let at = |root: &str| leaves(response, "", &format!("{root}{field}"), Reading::Exact);
        let found = roots(response).iter().flat_map(|root| at(root));
        let split = |text: &str| {
            values(text)
                .into_iter()
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        found.flat_map(|leaf| split(&leaf.text)).collect()
    }

    /// A Behavior that the source would come from, unless it names its tools by a glob.
    fn sample(&self) -> Option<Behavior> {
        let (kind, phase, payload) = match &self.tool {
            None => ("PROMPT_SUBMIT", "pre", json!({"prompt": "hello"})),
            Some(tool) if tool.is_exact() => (
                "TOOL_CALL",
                "post",
                json!({"tool": tool.source(), "response": ""}),
            ),
            Some(_) => return None,
        };
        let sample = json!({"type": kind, "phase": phase, "agent_id": "any", "payload": payload});
        Behavior::from_value(sample).ok()
    }
}

/// Where a tool's own result starts. MCP wraps it in blocks of text.
fn roots(response: &Value) -> &'static [&'static str] {
    let is_block =
        |block: &Value| block["type"].as_str().is_some() && block["text"].as_str().is_some();
    let is_blocks = |list: &Value| list.as_array().is_some_and(|it| it.iter().all(is_block));
    let is_envelope = response.as_object().is_some_and(|members| {
        members.keys().all(|key| ENVELOPE.contains(&key.as_str()))
            && (is_blocks(&response["content"]) || members.contains_key("llmContent"))
    });
    match () {
        () if is_envelope => &[
            "",
            "content.text.",
            "structuredContent.",
            "llmContent.text.",
        ],
        () if is_blocks(response) => &["", "text."],
        () => &[""],
    }
}

fn field_path(path: &str) -> Result<String, Flaw> {
    if path.starts_with("response.") || path.starts_with("args.") || path.starts_with('$') {
        return Err(Flaw::new(
            "this source could never vouch: `field` is read from inside the result",
            "name only the member, as in field = \"email\"",
        ));
    }
    dotted_path(path)
}

/// Refuses a source that the policy's other rules never let through.
pub(crate) fn check_sources(
    rules: &[Arc<Rule>],
    blocks_by_default: bool,
) -> Result<(), PolicyError> {
    for rule in rules {
        let Effect::RequireOrigin(origins) = &rule.effect else {
            continue;
        };
        for sample in origins.sources.iter().filter_map(Source::sample) {
            if let Some((why, fix)) = obstacle(&sample, rules, blocks_by_default) {
                let name = sample.tool().map_or("prompt".into(), label);
                let message = format!("the source `{name}` could never vouch: {why}");
                return Err(rule.fault(Flaw::new(message, fix)));
            }
        }
    }
    Ok(())
}

fn obstacle(
    sample: &Behavior,
    rules: &[Arc<Rule>],
    blocks_by_default: bool,
) -> Option<(String, &'static str)> {
    let call = sample
        .tool()
        .map(|it| Behavior::tool_call("any", it, json!({})));
    let steps: Vec<_> = call
        .and_then(Result::ok)
        .into_iter()
        .chain([sample.clone()])
        .collect();
    let enforced = || rules.iter().filter(|rule| !rule.shadow);
    let blocks = |rule: &Rule, step: &Behavior| {
        let objects = match &rule.effect {
            Effect::FilterTools(filter) => step.tool().is_some_and(|tool| !filter.shows(tool)),
            effect => matches!(effect, Effect::Block),
        };
        objects
            && rule.when.is_none()
            && !rule.names_agents()
            && rule.selects(step) == Selection::Selected
    };
    if let Some(rule) = enforced().find(|rule| steps.iter().any(|step| blocks(rule, step))) {
        let why = format!("the rule `{}` always blocks it", rule.id);
        return Some((why, "remove the source, or narrow that rule"));
    }
    // `agents` is the last selector that is read, so a rule that fails only there may still apply.
    let admits = |rule: &Rule| {
        matches!(rule.effect, Effect::Allow { .. })
            && matches!(
                rule.selects(sample),
                Selection::Selected | Selection::Excluded("agents")
            )
    };
    (blocks_by_default && !enforced().any(|rule| admits(rule))).then(|| {
        let fix =
            "allow the tool and its results, or `behaviors = [\"PROMPT_SUBMIT\"]` for the prompt";
        ("no `Allow` rule lets it in".into(), fix)
    })
}
