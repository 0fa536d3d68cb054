//! The flags of `serve` that let operators sign in through an OpenID Connect provider.

use clap::builder::NonEmptyStringValueParser;
use diagnostic::Error;
use home::{Env, text};
use server::Oidc;

#[derive(clap::Args)]
pub(crate) struct OidcArgs {
    /// Let operators sign in through this OpenID Connect provider
    #[arg(long, value_name = "URL", requires_all = ["oidc_client_id", "oidc_operators"])]
    oidc_issuer: Option<String>,
    /// The server's client id there; its secret goes in CRUX_JEV_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires = "oidc_issuer", value_parser = NonEmptyStringValueParser::new())]
    oidc_client_id: Option<String>,
    /// Who may sign in there, such as group:managers,jo@example.com
    #[arg(
        long,
        value_name = "WHO",
        value_delimiter = ',',
        requires = "oidc_issuer"
    )]
    oidc_operators: Vec<String>,
    /// The claim that holds a person's name
    #[arg(
        long,
        value_name = "CLAIM",
        default_value = "email",
        requires = "oidc_issuer"
    )]
    oidc_name_claim: String,
    /// The claim that holds their groups
    #[arg(
        long,
        value_name = "CLAIM",
        default_value = "groups",
        requires = "oidc_issuer"
    )]
    oidc_groups_claim: String,
}

impl OidcArgs {
    pub(super) fn settings(self, env: &Env) -> Result<Option<Oidc>, Error> {
        let Some((issuer, client_id)) = self.oidc_issuer.zip(self.oidc_client_id) else {
            return Ok(None);
        };
        Ok(Some(Oidc {
            issuer,
            client_id,
            client_secret: match env.path("CRUX_JEV_OIDC_CLIENT_SECRET_FILE") {
                Some(path) => Some(text::read_secret(&path)?),
                None => env.text("CRUX_JEV_OIDC_CLIENT_SECRET"),
            },
            operators: (self.oidc_operators.iter())
                .map(|it| it.trim().into())
                .collect(),
            name_claim: self.oidc_name_claim,
            groups_claim: self.oidc_groups_claim,
        }))
    }
}
