use std::path::{Path, PathBuf};

use canon_hash::{Value, json};
use diagnostic::Error;
use engine::{LoadedPolicy, Rewriter};
use home::{Home, text};
use verdict::{ApprovalState, Assumptions, Behavior, Explanation, templates};

use crate::Context;
use crate::exit::Exit;
use crate::input::{Input, probability};
use crate::output::{self, View, merge, plain};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Write a ready-made policy
    #[command(after_help = "Example:\n  crux-jev policy init coding-agent")]
    Init(Init),
    /// Load a policy, and point at the line if it is wrong
    #[command(after_help = "Example:\n  crux-jev policy check policies/starter.toml")]
    Check(Source),
    /// Run the test cases kept in a policy; exit 4 if one fails
    #[command(after_help = "Example:\n  crux-jev policy test policies/starter.toml")]
    Test(Source),
    /// Show each rule's part in a verdict, recording and authorising nothing
    #[command(
        after_help = "Example:\n  crux-jev policy explain --policy policies/starter.toml examples/big-refund.json"
    )]
    Explain(Explain),
    /// Print the JSON Schema of a policy file, for editors
    #[command(after_help = "Example:\n  crux-jev policy schema > policy.schema.json")]
    Schema,
}

#[derive(clap::Args)]
pub(crate) struct Init {
    #[arg(value_enum, default_value = "starter")]
    template: Template,
    /// Where to write it [default: CRUX_JEV_POLICY, else policy.toml in the home]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Replace a policy that is already there
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Template {
    /// Masks PII and secrets, blocks dangerous commands, asks about big refunds
    Starter,
    /// Blocks dangerous commands, and changes to the guard itself
    CodingAgent,
    /// Hides addresses from the model, mails only known ones, keeps a budget for refunds
    SupportAgent,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct Source {
    /// The policy [default: CRUX_JEV_POLICY, else policy.toml in the home]
    file: Option<PathBuf>,
    /// The same, spelt as for other commands
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Explain {
    /// A Behavior, as JSON [default: stdin]
    file: Option<PathBuf>,
    /// The policy [default: CRUX_JEV_POLICY, else policy.toml in the home]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// An earlier Behavior of the session, as JSON; may be repeated, oldest first
    #[arg(long, value_name = "FILE")]
    before: Vec<PathBuf>,
    /// Assume that each rate limit has counted this many calls, or this total
    #[arg(long, value_name = "N", default_value_t = 0)]
    count: u64,
    /// Assume that the session has used this tool; may be repeated
    #[arg(long, value_name = "TOOL")]
    after: Vec<String>,
    /// Assume that a human has approved the action
    #[arg(long)]
    approved: bool,
    /// Assume that Jev answers with this probability of yes
    #[arg(long, value_name = "P", default_value_t = 0.0, value_parser = probability)]
    jev: f64,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Exit, Error> {
        match self {
            Self::Init(init) => init.run(context),
            Self::Check(source) => check(context, &source.load(context)?),
            Self::Test(source) => return test(context, &source.load(context)?),
            Self::Explain(explain) => explain.run(context),
            Self::Schema => output::write(templates::SCHEMA.as_bytes()),
        }?;
        Ok(Exit::Success)
    }
}

impl Init {
    fn run(self, context: &Context) -> Result<(), Error> {
        let template = match self.template {
            Template::Starter => templates::STARTER,
            Template::CodingAgent => templates::CODING_AGENT,
            Template::SupportAgent => templates::SUPPORT_AGENT,
        };
        let named = self.policy.map(|path| context.env.expand(&path));
        let path = match named.or_else(|| context.env.path("CRUX_JEV_POLICY")) {
            Some(path) => path,
            None => {
                let home = Home::in_use(&context.env)?;
                home.create()?;
                home.policy()
            }
        };
        let written = !text::read_file(&path).is_ok_and(|present| present == template);
        if written && !self.force && path.symlink_metadata().is_ok() {
            let error = Error::invalid(
                "policy_exists",
                format!("{} already holds something else", path.display()),
            );
            return Err(
                error.with_fix("add --force to replace it, or name another file with --policy")
            );
        }
        if written {
            text::write_file(&path, template.as_bytes())?;
        }
        let policy = LoadedPolicy::read(&path)?;
        context.output.fields(&json!({
            "ok": true, "path": place(&policy), "name": policy.name(), "policy_hash": policy.hash(), "written": written
        }))
    }
}

impl Source {
    fn load(self, context: &Context) -> Result<LoadedPolicy, Error> {
        load(context, self.file.or(self.policy).as_deref())
    }
}

/// Where `govern` would block everything for want of a policy, an author has nothing to work on.
fn load(context: &Context, named: Option<&Path>) -> Result<LoadedPolicy, Error> {
    let policy = LoadedPolicy::find(&context.env, named)?;
    if policy.path().is_none() {
        return Err(Error::invalid("no_policy", "there is no policy")
            .with_fix("run `crux-jev policy init`, or pass --policy"));
    }
    Ok(policy)
}

fn check(context: &Context, policy: &LoadedPolicy) -> Result<(), Error> {
    let mut warnings = Vec::new();
    for warning in policy.warnings() {
        output::note(format!("warning: {warning}"));
        output::note(format!("  fix: {}", warning.fix()));
        warnings.push(
            json!({"file": warning.file().map_or_else(|| place(policy), Into::into), "line": warning.line(), "message": warning.message(), "fix": warning.fix()}),
        );
    }
    if let Err(warning) = policy.check_rewriter(Rewriter::from_env(&context.env).as_ref()) {
        output::warn(&warning);
    }
    let summary = json!({
        "ok": true,
        "path": place(policy),
        "name": policy.name(),
        "policy_hash": policy.hash(),
        "default": policy.default_outcome().as_str(),
        "rules": policy.rule_count(),
        "tests": policy.test_count()
    });
    let result = merge(summary.clone(), json!({"warnings": warnings}));
    context
        .output
        .result(&result, || View::default().members(&summary))
}

fn test(context: &Context, policy: &LoadedPolicy) -> Result<Exit, Error> {
    let cases = policy.run_tests();
    if cases.is_empty() {
        let error = Error::invalid("no_tests", format!("{} has no test cases", place(policy)));
        return Err(error.with_fix("add a `[[test]]` with `name`, `tool`, `args` and `expect`"));
    }
    let failed = cases.iter().filter(|case| case.failure.is_some()).count();
    let passed = cases.len() - failed;
    let result = json!({"ok": failed == 0, "passed": passed, "failed": failed, "cases": canon_hash::to_value(&cases)?});
    context.output.result(&result, || {
        let listed = cases
            .iter()
            .fold(View::default(), |view, case| match &case.failure {
                None => view.line(format!("ok    {}", case.name)),
                Some(failure) => view
                    .line(format!("FAIL  {}", case.name))
                    .line(format!("      line {}: {failure}", case.line)),
            });
        listed.line(format!("{passed} passed, {failed} failed"))
    })?;
    Ok(if failed == 0 {
        Exit::Success
    } else {
        Exit::Unverified
    })
}

impl Explain {
    fn run(self, context: &Context) -> Result<(), Error> {
        let policy = load(context, self.policy.as_deref())?;
        let read = |file| {
            let input = Input::new(file);
            Behavior::parse(input.read()?.as_bytes())
                .map_err(|error| Error::from(error).at(input.name()))
        };
        let behavior = read(self.file)?;
        let approval = if self.approved {
            ApprovalState::Granted
        } else {
            ApprovalState::None
        };
        let assumptions = Assumptions {
            earlier: self
                .before
                .into_iter()
                .map(Some)
                .map(read)
                .collect::<Result<_, _>>()?,
            count: self.count,
            session_tools: self.after,
            approval,
            jev: self.jev,
        };
        let explanation = verdict::explain(
            &policy,
            &behavior,
            &policy.surroundings(&context.env),
            &assumptions,
        );
        let more = json!({
            "payload": explanation.verdict.payload(),
            "policy_hash": policy.hash(),
            "rules": canon_hash::to_value(&explanation.rules)?,
            "origins": canon_hash::to_value(&explanation.origins)?,
            "assumed": explanation.assumed.clone(),
        });
        let result = merge(explanation.verdict.summary(), more);
        context
            .output
            .result(&result, || view(&explanation, &result))
    }
}

fn view(explanation: &Explanation, result: &Value) -> View {
    let verdict = &explanation.verdict;
    let evidence = result
        .get("details")
        .and_then(|details| details.get("evidence"));
    let rules = result
        .get("rules")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let rows = rules.map(|rule| {
        let mut row = ["line", "rule_id", "rule_kind", "part", "outcome", "why"]
            .map(|cell| rule.get(cell).map(plain).unwrap_or_default());
        if let Some(file) = rule.get("file") {
            row[0].insert_str(0, &format!("{}:", plain(file)));
        }
        row
    });
    let view = View::default()
        .line(format!(
            "{}: {} (a dry run)",
            verdict.outcome().as_str().to_uppercase(),
            verdict.reason()
        ))
        .line("")
        .table(["LINE", "RULE", "KIND", "PART", "SAYS", "WHY"], rows)
        .line("")
        .members(&json!({"evidence": evidence, "payload": verdict.payload()}));
    let origins = explanation.origins.iter();
    let view = origins.fold(view, |view, origin| {
        view.field("origin", origin.to_string())
    });
    explanation
        .assumed
        .iter()
        .fold(view, |view, assumption| view.field("assumed", assumption))
}

fn place(policy: &LoadedPolicy) -> String {
    policy
        .path()
        .map(|path| path.display().to_string())
        .unwrap_or_default()
}
