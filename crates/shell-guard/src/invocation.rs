//! One program that would run, and which of its arguments name a subcommand.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::text::{index, is_known, listed};

/// One program that would run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// Its name in lower case, without a folder or `.exe`.
    pub program: String,
    /// Its arguments after expansion; `None` for one that is known only at run time.
    pub args: Vec<Option<String>>,
    /// The sorted names of the variables that the command has set, exported or unset by the time
    /// the program starts. A plain assignment counts, since the name may be exported already.
    pub variables: Vec<String>,
    roles: Vec<Role>,
}

/// An answer that the text of a command may leave open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// False however the command is read.
    No,
    /// It depends on a value known only at run time, or on whether an unknown option takes a value.
    Maybe,
    /// True however the command is read.
    Yes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    /// An option or its value.
    Option,
    Word,
    /// It follows an option that may take a value.
    WordOrValue,
}

/// Programs, their global options that take a value, and those that take none.
const GLOBAL_OPTIONS: &[(&str, &str, &str)] = &[
    (
        "git",
        "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
        "-p -P --paginate --no-* --bare --*-pathspecs",
    ),
    (
        "kubectl oc k",
        "-n --namespace --context --cluster --user --kubeconfig -s --server --token --as --as-group --as-uid --cache-dir
         --certificate-authority --client-certificate --client-key --request-timeout --tls-server-name -v --v -o --output
         -l --selector",
        "-A --all-namespaces --insecure-skip-tls-verify --match-server-version --warnings-as-errors --disable-compression",
    ),
    (
        "docker podman nerdctl docker-compose podman-compose",
        "-H --host -c --context --config -l --log-level --tlscacert --tlscert --tlskey --connection --url --namespace -f --file
         -p --project-name --project-directory --profile --env-file --ansi --progress --parallel",
        "-D --debug --tls --tlsverify --remote --compatibility --dry-run",
    ),
    (
        "helm",
        "-n --namespace --kube-context --kubeconfig --kube-apiserver --kube-token --kube-as-user --kube-as-group --kube-ca-file
         --registry-config --repository-cache --repository-config --burst-limit --qps",
        "--debug --kube-insecure-skip-tls-verify",
    ),
    (
        "aws awslocal",
        "--profile --region --output --endpoint-url --query --color --ca-bundle --cli-read-timeout --cli-connect-timeout
         --cli-binary-format",
        "--debug --no-* --cli-auto-prompt",
    ),
    (
        "gcloud",
        "--project --account --configuration --format --verbosity --billing-project --impersonate-service-account",
        "-q --quiet --log-http",
    ),
    (
        "az",
        "--subscription -o --output --query",
        "--debug --verbose --only-show-errors",
    ),
    ("gh glab", "-R --repo --hostname", ""),
    (
        "npm",
        "--prefix -C -w --workspace --registry --loglevel --userconfig --cache --tag --otp",
        "-g --global -s --silent -q --quiet -y --yes --json --workspaces --if-present --verbose --no-*",
    ),
    (
        "pnpm",
        "-C --dir -F --filter --registry --loglevel --reporter",
        "-r --recursive -w --workspace-root -g --global -s --silent --parallel",
    ),
    ("yarn bun", "--cwd --registry", "-s --silent --verbose"),
    (
        "cargo",
        "-C -Z --config --color",
        "-v -vv --verbose -q --quiet --locked --offline --frozen",
    ),
    ("terraform tofu", "", "-no-color"),
    (
        "pulumi",
        "-C --cwd -s --stack --color -v --verbose",
        "--non-interactive",
    ),
    (
        "pip pip3 uv poetry",
        "--python --proxy --cache-dir --log --directory -C --project --config-file --color",
        "-q --quiet -v --verbose --isolated --offline --no-*",
    ),
    (
        "systemctl",
        "-H --host -M --machine -t --type -p --property --state",
        "--user --system --now -q --quiet -l --full -a --all --no-*",
    ),
    (
        "apt apt-get",
        "-o -c -t",
        "-y --yes -q -qq --quiet --no-*",
    ),
    ("go", "-C", ""),
    ("pg_restore", "-F -d -U -h", ""),
    ("crux-jev", "", "--json"),
];

/// The global options of `program` that take a value, and those that take none.
pub(crate) fn global_options(program: &str) -> (&'static str, &'static str) {
    static BY_PROGRAM: LazyLock<BTreeMap<&str, Vec<(&str, &str)>>> = LazyLock::new(|| {
        index(
            GLOBAL_OPTIONS
                .iter()
                .map(|&(programs, valued, plain)| (programs, (valued, plain))),
        )
    });
    BY_PROGRAM
        .get(program)
        .and_then(|rows| rows.first())
        .copied()
        .unwrap_or_default()
}

impl Invocation {
    pub(crate) fn new(program: &str, args: &[String], variables: Vec<String>) -> Self {
        let (valued, plain) = global_options(program);
        let mut next = Role::Word;
        let role = |arg: &String| {
            let role = std::mem::replace(&mut next, Role::Word);
            // `+nightly` picks a toolchain.
            if role == Role::Option || !arg.starts_with(['-', '+']) {
                return role;
            }
            let holds_value =
                arg.contains('=') || arg.get(..2).is_some_and(|it| listed(valued, it));
            if listed(valued, arg) {
                next = Role::Option;
            } else if !(holds_value || listed(plain, arg) || arg == "--" || arg.starts_with('+')) {
                next = Role::WordOrValue;
            }
            Role::Option
        };
        Self {
            program: program.to_owned(),
            roles: args.iter().map(role).collect(),
            args: args
                .iter()
                .map(|arg| is_known(arg).then(|| arg.clone()))
                .collect(),
            variables,
        }
    }

    /// Whether the first arguments, leaving out options and their values, are `words`.
    ///
    /// ```
    /// use shell_guard::{Certainty, Context, analyze};
    ///
    /// let analysis = analyze("kubectl -n get delete pod web", &Context::default())?;
    /// assert_eq!(analysis.commands[0].has_subcommand(&["get"]), Certainty::No);
    /// assert_eq!(analysis.commands[0].has_subcommand(&["delete", "pod"]), Certainty::Yes);
    /// # Ok::<(), shell_guard::Error>(())
    /// ```
    pub fn has_subcommand(&self, words: &[impl AsRef<str>]) -> Certainty {
        // For each reading that is still open, how many of the words it has matched.
        let mut open = vec![0];
        let (mut matches, mut differs) = (words.is_empty(), false);
        open.retain(|_| !matches);
        for (arg, role) in self.args.iter().zip(&self.roles) {
            if *role == Role::Option || open.is_empty() {
                continue;
            }
            let Some(arg) = arg else {
                return Certainty::Maybe;
            };
            for matched in std::mem::take(&mut open) {
                open.extend((*role == Role::WordOrValue).then_some(matched));
                match words.get(matched) {
                    Some(word) if word.as_ref() != arg => differs = true,
                    _ if matched + 1 == words.len() => matches = true,
                    _ => open.push(matched + 1),
                }
            }
            open.dedup();
        }
        match (matches, differs || !open.is_empty()) {
            (false, _) => Certainty::No,
            (true, true) => Certainty::Maybe,
            (true, false) => Certainty::Yes,
        }
    }
}
