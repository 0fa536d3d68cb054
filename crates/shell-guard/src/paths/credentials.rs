//! The user's own keys and tokens. A project's secrets, such as its `.env`, are not among them.

use std::sync::LazyLock;

use super::{PathSet, Places, Touch, below, file_name};
use crate::Context;
use crate::text::listed;

/// Files of credentials, as seen from a home folder. A glob or a search is compared with these.
const FILES: &str = ".ssh/id_rsa .ssh/id_dsa .ssh/id_ecdsa .ssh/id_ed25519 .ssh/key.pem .aws/credentials .aws/sso/cache/token.json
    .netrc .git-credentials .config/git/credentials .kube/config .docker/config.json .config/containers/auth.json
    .config/gh/hosts.yml .config/hub .config/glab-cli/config.yml .gnupg/secring.gpg .gnupg/private-keys-v1.d/a.key
    .config/gcloud/credentials.db .config/gcloud/access_tokens.db .config/gcloud/application_default_credentials.json
    .azure/accesstokens.json .azure/msal_token_cache.json .azure/service_principal_entries.json .npmrc .pypirc .pgpass .my.cnf
    .mylogin.cnf .vault-token .cargo/credentials .cargo/credentials.toml .gem/credentials .config/composer/auth.json
    .composer/auth.json .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .s3cfg .boto .databrickscfg
    .config/rclone/rclone.conf .config/doctl/config.yaml .config/sops/age/keys.txt .fly/config.yml .cache/huggingface/token
    .huggingface/token .kaggle/kaggle.json .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json";

/// Other names that credentials go by there.
const FAMILIES: &str = ".ssh/* .gnupg/* .aws/credentials* .aws/sso/* .aws/cli/cache/* .kube/*config* .kube/config* .kube/*.yaml .kube/*.yml
    .kube/*.conf .config/gcloud/legacy_credentials/* .config/gcloud/*.json .azure/msal_* .oci/*.pem .password-store/*
    .local/share/keyrings/* library/keychains/* .netrc.* _netrc .git-credentials.* .docker/config.json.*";

/// What lies among credentials and is none.
const HARMLESS: &str = "*.pub *.pub.bak *.pub.old known_hosts* authorized_keys* allowed_signers pubring.* trustdb.gpg *.sock";
const SETTINGS: &str = ".ssh/config* .ssh/conf.d* .gnupg/*.conf .gnupg/sshcontrol";

const SYSTEM_FILES: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/master.passwd /etc/ssh/ssh_host_rsa_key
    /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key /etc/ssl/private /etc/krb5.keytab /etc/kubernetes/admin.conf
    /etc/rancher/k3s/k3s.yaml /var/run/secrets/kubernetes.io/serviceaccount/token /run/secrets/kubernetes.io/serviceaccount/token";

static IN_HOME: LazyLock<PathSet> = LazyLock::new(|| {
    let files = FILES.split_ascii_whitespace();
    PathSet::of_files(files.map(|file| format!("/{file}")))
});

static IN_SYSTEM: LazyLock<PathSet> =
    LazyLock::new(|| PathSet::new(SYSTEM_FILES.split_ascii_whitespace(), &Context::default()));

impl Places {
    /// Whether a touch takes in any of the user's or the machine's credentials.
    pub(crate) fn reaches_credentials(&self, touch: &Touch) -> bool {
        let path = touch.path.to_lowercase();
        if listed(HARMLESS, file_name(&path)) {
            return false;
        }
        let is_system = listed(
            "/etc/* /run/* /var/run/*",
            path.trim_start_matches("/private"),
        );
        // Searching the settings in `/etc` is ordinary work.
        if is_system && !path.contains("**") {
            let path = path.trim_start_matches("/private").to_owned();
            let recursive = touch.recursive && !path.starts_with("/etc");
            return IN_SYSTEM
                .reached_by(&Touch {
                    path,
                    recursive,
                    ..touch.clone()
                })
                .is_some();
        }
        let Some(inside) = self.in_some_home(&touch.path).map(str::to_lowercase) else {
            return false;
        };
        let is_named =
            listed(FILES, &inside) || (listed(FAMILIES, &inside) && !listed(SETTINGS, &inside));
        let is_sweep = touch.recursive || inside.contains(['*', '?', '[', '\u{FFFD}']);
        let may_lead_there =
            inside.is_empty() || inside.starts_with(['.', '[']) || inside.starts_with("**");
        is_named
            || (is_sweep
                && may_lead_there
                && IN_HOME
                    .reached_by(&Touch {
                        path: format!("/{inside}"),
                        ..touch.clone()
                    })
                    .is_some())
    }

    /// The part of `path` below a home. Outside the project, any folder may be a home if a hidden
    /// folder follows it, as in `$DIR/.ssh/id_rsa`.
    fn in_some_home<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.below_home(path).or_else(|| {
            let (at, _) = path
                .match_indices("/.")
                .find(|(at, _)| path.get(at + 2..at + 3) != Some("."))?;
            let inside = path.get(at + 1..)?;
            let is_outside = below(path, &self.project).is_none() && !self.is_temporary(path);
            (is_outside && inside.contains('/')).then_some(inside)
        })
    }
}
