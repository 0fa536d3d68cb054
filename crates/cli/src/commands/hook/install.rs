//! `hook install` and `hook uninstall`.

pub(super) mod gaps;

use std::fs;
use std::path::{Path, PathBuf};

use canon_hash::{Value, json};
use diagnostic::Error;
use engine::{GateOptions, LoadedPolicy};
use home::{Env, Home, text};
use hosts::hook::Host;
use verdict::{Policy, Surroundings, templates};

use self::gaps::Probe;
use super::journal::{Journal, Original};
use super::settings_file::SettingsFile;
use crate::commands::gate::GateArgs;
use crate::exit::Exit;
use crate::{Context, output};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// Add the hook to a host's settings, with the coding-agent policy if there is none
    #[command(after_help = "Example:\n  crux-jev hook install claude && crux-jev doctor")]
    Install {
        #[command(flatten)]
        target: Target,
        /// Remove it instead, as `hook uninstall` does
        #[arg(long)]
        undo: bool,
    },
    /// Remove the hook from a host's settings; the policy and the ledger stay
    #[command(after_help = "Example:\n  crux-jev hook uninstall claude")]
    Uninstall(Target),
}

#[derive(clap::Args)]
pub(super) struct Target {
    /// The host whose settings to change
    #[arg(value_parser = super::host_parser())]
    host: &'static Host,
    /// Change the settings of the project in this folder, not your own
    #[arg(long)]
    project: bool,
    #[command(flatten)]
    gate: GateArgs,
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result<Exit, Error> {
        let (target, undo) = match self {
            Self::Install { target, undo } => (target, undo),
            Self::Uninstall(target) => (target, true),
        };
        let env = target.gate.options().apply(&context.env);
        let path = SettingsFile::locate(target.host, target.project, &env)?;
        let home = Home::locate(&env)?;
        let journal = Journal::of(&path, &home)?;
        let file = SettingsFile::read(target.host, path)?;
        let result = match undo {
            true => uninstall(&file, &journal)?,
            false => target.install(&file, &journal, &home, &env)?,
        };
        context.output.fields(&result)?;
        Ok(Exit::Success)
    }
}

impl Target {
    fn install(
        &self,
        file: &SettingsFile,
        journal: &Journal,
        home: &Home,
        env: &Env,
    ) -> Result<Value, Error> {
        let pinned = pin(self.gate.options(), home, env)?;
        let program = program(self.host)?;
        let settings = file.parse()?;
        let words = self.words(&program, &pinned)?;
        settings
            .install(&words)
            .map_err(|error| error.at(file.path.display()))?;

        home.create()?;
        let guarded = [program.as_path(), &file.path];
        let is_usual_policy = pinned.policy.as_ref() == Some(&home.policy());
        let policy_created = is_usual_policy && home.policy().symlink_metadata().is_err();
        if policy_created {
            text::write_file(&home.policy(), first_policy(&guarded)?.as_bytes())?;
        }
        // A hook that cannot open its gate would refuse everything, the user's prompts included.
        if let Err(warning) = pinned.open(env, output::report)?.check_rewriter() {
            output::warn(&warning);
        }
        if let Some(path) = &pinned.policy {
            let agent = self.gate.agent.as_deref();
            let gaps = gaps::find(&LoadedPolicy::read(path)?, env, self.host, agent, &guarded)?;
            for gap in &gaps {
                output::note(format!("warning: the agent can {}", gap.what));
            }
            if !gaps.is_empty() {
                output::note(format!("  fix: {}", gaps::summary(&gaps).1));
            }
        }

        let text = settings.to_string();
        let changed = file.text.as_ref() != Some(&text);
        if changed {
            journal.keep(original(file, journal)?, &text)?;
            file.write(&text)?;
        }
        Ok(json!({
            "ok": true,
            "changed": changed,
            "settings": file.path.display().to_string(),
            "policy": pinned.policy.map(|path| path.display().to_string()),
            "policy_created": policy_created,
            "url": pinned.url,
            "next": self.host.next_step
        }))
    }

    fn words(&self, program: &Path, pinned: &GateOptions) -> Result<Vec<String>, Error> {
        let flags = [
            ("--home", pinned.home.as_deref()),
            ("--policy", pinned.policy.as_deref()),
            ("--url", pinned.url.as_deref().map(Path::new)),
            ("--token-file", pinned.token_file.as_deref()),
            ("--agent", self.gate.agent.as_deref().map(Path::new)),
        ];
        let flags = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([Path::new(flag), value?]));
        [program, Path::new("hook"), Path::new(self.host.name)]
            .into_iter()
            .chain(flags.flatten())
            .map(|word| {
                word.to_str().map(Into::into).ok_or_else(|| {
                    Error::invalid("bad_path", "the path is not UTF-8").at(word.display())
                })
            })
            .collect()
    }
}

fn uninstall(file: &SettingsFile, journal: &Journal) -> Result<Value, Error> {
    let original = original(file, journal)?;
    match &original.text {
        same if *same == file.text => {}
        Some(text) => file.write(text)?,
        None => {
            fs::remove_file(&file.path).map_err(|error| Error::cannot_write(&file.path, error))?
        }
    }
    if !original.had_folder && file.text.is_some() {
        // It fails, as it should, if the host has put anything there since.
        let _ = fs::remove_dir(file.folder());
    }
    journal.forget();
    let changed = original.text != file.text;
    Ok(json!({"ok": true, "changed": changed, "settings": file.path.display().to_string()}))
}

/// The file without our hook: as it was, or if it has been edited since, with those edits.
fn original(file: &SettingsFile, journal: &Journal) -> Result<Original, Error> {
    if let Some(original) = journal.original(file.text.as_deref()) {
        return Ok(original);
    }
    let settings = file.parse()?;
    Ok(Original {
        text: match settings.uninstall() {
            true => Some(settings.to_string()),
            false => file.text.clone(),
        },
        had_folder: file.folder().exists(),
    })
}

/// The settings as flags that mean the same in any folder and with any variables.
fn pin(given: GateOptions, home: &Home, env: &Env) -> Result<GateOptions, Error> {
    let absolute = |name| std::path::absolute(env.path(name)?).ok();
    let Some(url) = env.text("CRUX_JEV_URL") else {
        return Ok(GateOptions {
            home: Some(home.path().into()),
            policy: absolute("CRUX_JEV_POLICY").or(Some(home.policy())),
            url: None,
            // Without its URL, a token is a mistake that opening the gate reports.
            token_file: absolute("CRUX_JEV_TOKEN_FILE"),
        });
    };
    let token_file = absolute("CRUX_JEV_TOKEN_FILE").ok_or_else(|| {
        Error::invalid(
            "no_token_file",
            "an installed hook reads its token from a file",
        )
        .with_fix("save the token in one, and pass --token-file")
    })?;
    Ok(GateOptions {
        url: Some(url),
        token_file: Some(token_file),
        ..given
    })
}

fn program(host: &Host) -> Result<PathBuf, Error> {
    if cfg!(windows) && !host.installs_on_windows {
        let message = "the command is quoted for a POSIX shell, which this host lacks on Windows";
        return Err(Error::invalid("no_posix_shell", message)
            .with_fix("add `crux-jev hook HOST` to the host's settings by hand"));
    }
    let program = std::env::current_exe().ok().filter(|program| {
        let name = program.file_name().unwrap_or_default();
        name.to_string_lossy().starts_with("crux-jev")
    });
    program.ok_or_else(|| {
        Error::invalid(
            "renamed_program",
            "this program's file is not named crux-jev",
        )
        .with_fix("give it that name: it is how the hook is found again, and guarded")
    })
}

/// The `coding-agent` policy, with a rule for those of `guarded` that are in unusual places.
fn first_policy(guarded: &[&Path]) -> Result<String, Error> {
    let template = templates::CODING_AGENT;
    let probe = Probe {
        policy: &Policy::parse(template)?,
        surroundings: Surroundings::default(),
        agent: "agent",
    };
    let paths = probe.writable(guarded);
    if paths.is_empty() {
        return Ok(template.into());
    }
    // A path is a glob there, and `?` matches each character that would be special.
    let globs = paths
        .iter()
        .map(|path| path.replace(['*', '[', ']', '{', '}', '$'], "?"));
    let globs = Value::Array(globs.map(Value::from).collect());
    Ok(format!(
        "{template}\n# Where the hook was installed on this machine.\n[[rule]]\n\
         id = \"guard-install\"\nkind = \"ProtectPaths\"\npaths = {globs}\n"
    ))
}
