//! Asking an OpenID Connect provider who someone is: the authorization code flow, with PKCE.
//!
//! The provider's settings and keys are fetched for each sign-in, so a change of keys needs no
//! restart, and the server starts while the provider is down.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use canon_hash::{Map, Value};
use diagnostic::Error;
use engine::approvals::Operator;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
    UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 1 << 20;
const SIGN_INS_AT_ONCE: usize = 16;
const MAX_NAME_BYTES: usize = 256;

/// How operators sign in through an OpenID Connect provider.
#[derive(Clone)]
pub struct Oidc {
    /// The provider's issuer URL, exactly as its tokens spell it.
    pub issuer: String,
    /// The id under which this server is registered there.
    pub client_id: String,
    /// Its secret, unless it is a public client.
    pub client_secret: Option<String>,
    /// Who may sign in: names, and groups as `group:NAME`.
    pub operators: Vec<String>,
    /// The claim that holds a person's name.
    pub name_claim: String,
    /// The claim that holds their groups.
    pub groups_claim: String,
}

impl fmt::Debug for Oidc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Oidc").field("issuer", &self.issuer)).finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub(crate) struct Provider {
    settings: Oidc,
    issuer: IssuerUrl,
    pub(crate) sign_ins: Arc<Semaphore>,
}

/// The values that tie the two halves of one sign-in together.
pub(crate) struct Attempt {
    pub(crate) redirect_url: String,
    pub(crate) state: String,
    pub(crate) nonce: String,
    pub(crate) verifier: String,
}

/// The claims that the standard does not define, such as groups.
#[derive(Debug, Deserialize, Serialize)]
struct OtherClaims(Map);

impl AdditionalClaims for OtherClaims {}

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type FullIdToken = IdToken<
    OtherClaims,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;

impl Provider {
    /// Nothing is sent yet.
    pub(crate) fn new(settings: Oidc) -> Result<Self, Error> {
        let is_usable = http_agent::base_url(&settings.issuer).is_some_and(is_private);
        let issuer = IssuerUrl::new(settings.issuer.clone()).ok();
        Ok(Self {
            issuer: issuer.filter(|_| is_usable).ok_or_else(|| {
                let why = "the issuer is not an https URL, or has a user, query or fragment";
                Error::invalid("bad_oidc_issuer", why)
                    .with_fix("copy `issuer` from the provider's /.well-known/openid-configuration")
            })?,
            settings,
            sign_ins: Arc::new(Semaphore::new(SIGN_INS_AT_ONCE)),
        })
    }

    /// Where to send the browser.
    pub(crate) fn authorization_url(&self, attempt: &Attempt) -> Result<String, Error> {
        let (client, scopes) = self.discover(attempt)?;
        let (state, nonce) = (attempt.state.clone(), attempt.nonce.clone());
        let verifier = PkceCodeVerifier::new(attempt.verifier.clone());
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let request = client.authorize_url(flow, || CsrfToken::new(state), || Nonce::new(nonce));
        let challenge = PkceCodeChallenge::from_code_verifier_sha256(&verifier);
        Ok(request
            .add_scopes(scopes)
            .set_pkce_challenge(challenge)
            .url()
            .0
            .into())
    }

    /// Redeems the code that the browser brought back, and checks that its holder may sign in.
    pub(crate) fn operator(&self, code: String, attempt: Attempt) -> Result<Operator, Error> {
        let (client, _) = self.discover(&attempt)?;
        let request = client
            .exchange_code(AuthorizationCode::new(code))
            .map_err(failed)?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier));
        let tokens = request.request(&send).map_err(failed)?;
        let id_token = tokens
            .id_token()
            .map(ToString::to_string)
            .unwrap_or_default();
        let id_token: FullIdToken = id_token.parse().map_err(failed)?;
        let verified = id_token.claims(&client.id_token_verifier(), &Nonce::new(attempt.nonce));
        let verified = verified.map_err(failed)?;

        let mut sources = vec![canon_hash::to_value(verified)?];
        // Some providers put only the subject in the ID token.
        let wanted = [&self.settings.name_claim, &self.settings.groups_claim];
        let subject = verified.subject();
        if wanted
            .into_iter()
            .any(|claim| holder(&sources, claim).is_none())
            && let Ok(request) =
                client.user_info(tokens.access_token().clone(), Some(subject.clone()))
        {
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request(&send).map_err(failed)?;
            sources.push(canon_hash::to_value(&info)?);
        }
        self.settings.admit(subject, &sources)
    }

    /// The client, and the scopes to ask for besides `openid`.
    fn discover(&self, attempt: &Attempt) -> Result<(Client, Vec<Scope>), Error> {
        let metadata = CoreProviderMetadata::discover(&self.issuer, &send).map_err(failed)?;
        // Some providers give groups only for this scope, and others refuse a scope that they lack.
        let groups =
            (metadata.scopes_supported().into_iter().flatten()).find(|it| ***it == "groups");
        let usual = ["email", "profile"].map(|name| Scope::new(name.into()));
        let scopes = usual.into_iter().chain(groups.cloned()).collect();
        let id = ClientId::new(self.settings.client_id.clone());
        let secret = self.settings.client_secret.clone().map(ClientSecret::new);
        let redirect = RedirectUrl::new(attempt.redirect_url.clone()).map_err(failed)?;
        let client = CoreClient::from_provider_metadata(metadata, id, secret);
        Ok((client.set_redirect_uri(redirect), scopes))
    }
}

impl Oidc {
    /// The operator whom these verified sets of claims describe, if they may sign in.
    fn admit(&self, subject: &str, sources: &[Value]) -> Result<Operator, Error> {
        let claims = holder(sources, &self.name_claim).unwrap_or(&Value::Null);
        let is_name = |name: &&str| {
            (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(diagnostic::is_invisible)
        };
        let name = claims[&*self.name_claim].as_str().filter(is_name);
        // At some providers anyone can type any address, and so take an approver's name.
        let is_verified = self.name_claim != "email" || claims["email_verified"] == true;
        let name = name.filter(|_| is_verified).ok_or_else(|| {
            let why = format!(
                "the provider gave no verified `{}` for you",
                self.name_claim
            );
            Error::forbidden("no_name_claim", why)
                .with_fix("verify it there, or have the server's owner set `--oidc-name-claim`")
        })?;
        let groups = holder(sources, &self.groups_claim).map(|it| &it[&*self.groups_claim]);
        let groups = match groups {
            Some(Value::Array(groups)) => groups.iter().collect(),
            one => Vec::from_iter(one),
        };
        let groups = groups
            .into_iter()
            .filter_map(|it| Some(it.as_str()?.into()));
        let operator = Operator::signed_in(&self.issuer, subject, name, groups.collect());
        if operator.entry_in(&self.operators).is_none() {
            let why = "the provider knows you, but you are not one of this server's operators";
            return Err(Error::forbidden("not_an_operator", why).with_fix(
                "ask the server's owner to add you or your group to `--oidc-operators`",
            ));
        }
        Ok(operator)
    }
}

/// The first set of claims that has this one.
fn holder<'a>(sources: &'a [Value], claim: &str) -> Option<&'a Value> {
    sources.iter().find(|claims| !claims[claim].is_null())
}

/// Whether nobody on the way can read or alter what is sent to `url`.
fn is_private(url: &str) -> bool {
    url.starts_with("https://") || http_agent::is_loopback(url)
}

fn send(request: HttpRequest) -> Result<HttpResponse, Error> {
    let url = request.uri().to_string();
    if !is_private(&url) {
        return Err(Error::invalid(
            "bad_oidc_issuer",
            "it names an address that is not https",
        ));
    }
    let config = http_agent::config(&url)?.timeout_global(Some(TIMEOUT));
    let reply = config.build().new_agent().run(request).map_err(failed)?;
    let (head, body) = reply.into_parts();
    let body = body.into_with_config().limit(MAX_REPLY_BYTES).read_to_vec();
    Ok(HttpResponse::from_parts(head, body.map_err(failed)?))
}

/// The library's own messages, such as "Request failed", say little without their source.
fn failed(error: impl std::error::Error) -> Error {
    let cause = error.source().map(|cause| format!(": {cause}"));
    let message = format!("{error}{}", cause.unwrap_or_default());
    Error::unavailable(
        "oidc_failed",
        format!("the OpenID Connect provider: {message:.300}"),
    )
    .with_fix("check --oidc-issuer, the client's id and secret, and its redirect URL")
}

#[cfg(test)]
mod tests {
    use canon_hash::json;

    use super::*;

    fn settings(issuer: &str) -> Oidc {
        Oidc {
            issuer: issuer.into(),
            client_id: "gate".into(),
            client_secret: Some("hunter2".into()),
            operators: vec!["group:ops".into(), "jo@corp.example".into()],
            name_claim: "email".into(),
            groups_claim: "groups".into(),
        }
    }

    #[test]
    fn only_a_verified_name_on_the_list_or_in_a_listed_group_signs_in() {
        let admit = |sources: &[Value]| {
            let operator = settings("https://id.example").admit("1", sources);
            operator
                .map(|it| it.name().to_owned())
                .unwrap_or_else(|it| it.code().into())
        };
        let person = |email, verified: Value, groups: Value| {
            admit(&[json!({"email": email, "email_verified": verified, "groups": groups})])
        };
        let yes = || json!(true);
        assert_eq!(
            person("Jo@corp.example", yes(), json!(null)),
            "Jo@corp.example"
        );
        assert_eq!(
            person("al@corp.example", yes(), json!(["x", "ops"])),
            "al@corp.example"
        );
        assert_eq!(
            person("al@corp.example", yes(), json!("ops")),
            "al@corp.example"
        );
        assert_eq!(
            person("al@corp.example", yes(), json!(["Ops", "ops2"])),
            "not_an_operator"
        );
        assert_eq!(person("group:ops", yes(), json!([])), "not_an_operator");
        for unverified in [json!(false), json!(null)] {
            assert_eq!(
                person("jo@corp.example", unverified, json!(["ops"])),
                "no_name_claim"
            );
        }
        // The flag counts only beside the address that it is about.
        let apart = [
            json!({"email": "jo@corp.example"}),
            json!({"email_verified": true}),
        ];
        assert_eq!(admit(&apart), "no_name_claim");
    }

    #[test]
    fn an_issuer_needs_https_unless_it_is_on_this_machine() {
        let is_taken = |issuer| Provider::new(settings(issuer)).is_ok();
        assert!(
            ["https://id.example/realms/a", "http://localhost:8080"]
                .into_iter()
                .all(is_taken)
        );
        assert!(
            ![
                "http://id.example",
                "id.example",
                "https://id.example?a",
                ""
            ]
            .into_iter()
            .any(is_taken)
        );
        assert!(!format!("{:?}", settings("")).contains("hunter2"));
    }
}
