//! The executor's side.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use canon_hash::{Digest, Value};

use crate::{ALGORITHM, Capability, Claims, Error, Jwks, MAX_TOKEN_BYTES, Spent};

/// A mandate that passed every check. Only [`verify`] makes one.
///
/// ```compile_fail,E0451
/// let forged = mandate::Mandate {
///     id: "m_1".to_owned(),
///     key_id: "k1".to_owned(),
///     expires_at: i64::MAX,
///     claims: canon_hash::Value::Null,
/// };
/// ```
///
/// ```compile_fail,E0277
/// let forged = canon_hash::from_slice::<mandate::Mandate>(b"{}");
/// ```
#[derive(Clone, Debug)]
pub struct Mandate {
    id: String,
    key_id: String,
    expires_at: i64,
    claims: Value,
}

impl Mandate {
    /// Its `jti`, which is also its `mandate_id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The `kid` of the key that signed it.
    pub fn key_id(&self) -> &str {
        &self.key_id
    }

    /// The first Unix second in which it is no longer valid.
    pub fn expires_at(&self) -> i64 {
        self.expires_at
    }

    /// The claims of a mandate that crux-jev issued.
    ///
    /// # Errors
    ///
    /// If one is missing or of another type, as in a token that TapPass issued.
    pub fn claims(&self) -> Result<Claims, Error> {
        canon_hash::from_value(self.claims.clone())
            .map_err(|_| Error::Malformed("its claims are not those that crux-jev writes"))
    }

    /// Every signed claim as JSON, whoever issued the token.
    pub fn claims_json(&self) -> &Value {
        &self.claims
    }

    /// Uses the mandate up. Call this before acting, and act only if it succeeds.
    ///
    /// # Errors
    ///
    /// If it was spent before, has expired by `now`, or the record cannot be consulted.
    pub fn spend(&self, spent: &(impl Spent + ?Sized), now: i64) -> Result<(), Error> {
        if now >= self.expires_at {
            return Err(Error::Expired);
        }
        // By id, not by token: anyone can turn an ECDSA signature into a second valid one.
        let first_use = spent
            .insert(&self.id, self.expires_at, now)
            .map_err(Error::Store)?;
        first_use.then_some(()).ok_or(Error::AlreadyUsed)
    }
}

/// What an executor demands of a mandate.
#[derive(Clone, Debug)]
pub struct Expected {
    /// What it is about to do.
    pub capability: Capability,
    /// Its own name, which the token's `aud` must hold. With `None`, the token must have no `aud`.
    pub audience: Option<String>,
    /// [`canon_hash::digest()`] of the payload it is about to run. With `None`, any arguments pass.
    pub action_hash: Option<Digest>,
}

/// Checks a token offline. `now` is in Unix seconds, and there is no leeway.
///
/// # Errors
///
/// The first check that fails, in this order: size and form, header, signature, id, time, audience,
/// capability, action.
pub fn verify(token: &str, jwks: &Jwks, expected: &Expected, now: i64) -> Result<Mandate, Error> {
    let (key_id, claims) = authenticate(token, jwks)?;
    let id = mandate_id(&claims)?.to_owned();
    let expires_at = check_time(&claims, now)?;
    check_audience(&claims, expected.audience.as_deref())?;
    check_capability(&claims, &expected.capability)?;
    check_action(&claims, expected.action_hash)?;
    Ok(Mandate {
        id,
        key_id,
        expires_at,
        claims,
    })
}

/// Gives the signer's `kid` and the claims, which are not parsed until the signature holds.
fn authenticate(token: &str, jwks: &Jwks) -> Result<(String, Value), Error> {
    if token.len() > MAX_TOKEN_BYTES {
        return Err(Error::TooLarge);
    }
    let not_three_parts = || Error::Malformed("it must be three parts joined by dots");
    let (signed, signature) = token.rsplit_once('.').ok_or_else(not_three_parts)?;
    let (header, claims) = signed.split_once('.').ok_or_else(not_three_parts)?;
    let (header, claims, signature) = (decode(header)?, decode(claims)?, decode(signature)?);

    let header = &object(
        &header,
        "the header must be a JSON object with no repeated member",
    )?;
    if header["alg"] != ALGORITHM {
        return Err(Error::WrongAlgorithm);
    }
    if header.get("crit").is_some() {
        return Err(Error::CriticalHeader);
    }
    let key_id = header["kid"].as_str().ok_or(Error::MissingKeyId)?;
    let key = jwks.get(key_id).ok_or(Error::UnknownKey)?;
    key.verify(signed.as_bytes(), &signature)?;

    let claims = object(
        &claims,
        "the claims must be a JSON object with no repeated member",
    )?;
    Ok((key_id.to_owned(), claims))
}

fn decode(part: &str) -> Result<Vec<u8>, Error> {
    BASE64URL
        .decode(part)
        .map_err(|_| Error::Malformed("each of its three parts must be base64url without padding"))
}

fn object(json: &[u8], otherwise: &'static str) -> Result<Value, Error> {
    match canon_hash::parse_strict(json) {
        Ok(object @ Value::Object(_)) => Ok(object),
        _ => Err(Error::Malformed(otherwise)),
    }
}

fn invalid(claim: &'static str, expected: &'static str) -> Error {
    Error::InvalidClaim { claim, expected }
}

/// TapPass's tokens may have only `mandate_id`.
fn mandate_id(claims: &Value) -> Result<&str, Error> {
    let id = match (claims.get("jti"), claims.get("mandate_id")) {
        (Some(jti), Some(id)) if jti != id => return Err(invalid("jti", "equal to `mandate_id`")),
        (jti, id) => jti.or(id).and_then(Value::as_str),
    };
    id.filter(|id| !id.is_empty())
        .ok_or(invalid("mandate_id", "a non-empty string"))
}

/// Gives the time of expiry.
fn check_time(claims: &Value, now: i64) -> Result<i64, Error> {
    // A date may have a fraction. Against a clock in whole seconds, rounding up changes no answer.
    let seconds = |claim: &'static str| {
        let date = claims[claim].as_f64();
        date.map(|date| date.ceil() as i64)
            .ok_or(invalid(claim, "a number of Unix seconds"))
    };
    let expires_at = seconds("exp")?;
    if now >= expires_at {
        return Err(Error::Expired);
    }
    for claim in ["nbf", "iat"] {
        if claims.get(claim).is_some() && now < seconds(claim)? {
            return Err(Error::NotYetValid(claim));
        }
    }
    Ok(expires_at)
}

fn check_audience(claims: &Value, own_name: Option<&str>) -> Result<(), Error> {
    let named = match claims.get("aud") {
        None => None,
        Some(one @ Value::String(_)) => Some(std::slice::from_ref(one)),
        Some(Value::Array(many)) if many.iter().all(|name| name.as_str().is_some()) => {
            Some(many.as_slice())
        }
        Some(_) => return Err(invalid("aud", "a string or an array of strings")),
    };
    let problem = match (named, own_name) {
        (None, None) => return Ok(()),
        (Some(named), Some(own)) if named.iter().any(|name| name == own) => return Ok(()),
        (Some(_), Some(_)) => "the mandate is for another audience",
        (Some(_), None) => "the mandate names an audience, so the verifier must give its own",
        (None, Some(_)) => "the verifier gave an audience, but the mandate names none",
    };
    Err(Error::WrongAudience(problem))
}

fn check_capability(claims: &Value, demanded: &Capability) -> Result<(), Error> {
    let grants = claims["capabilities"]
        .as_array()
        .ok_or(invalid("capabilities", "an array"))?;
    let mut ids = grants.iter().filter_map(|grant| grant["id"].as_str());
    ids.any(|id| demanded.is_covered_by(id))
        .then_some(())
        .ok_or(Error::CapabilityNotGranted)
}

fn check_action(claims: &Value, demanded: Option<Digest>) -> Result<(), Error> {
    match demanded {
        Some(hash) if claims["action_hash"] != Value::from(hash) => Err(Error::WrongAction),
        _ => Ok(()),
    }
}
