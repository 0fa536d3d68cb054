//! Reads the `COSE_Sign1` envelope that a statement and its receipt share.

use std::collections::BTreeMap;

use minicbor::bytes::ByteSlice;
use minicbor::data::Type;
use minicbor::decode::{self, Decode, Decoder};

use crate::error::require;
use crate::{Error, cbor};

pub(super) const SIGN1_TAG: u64 = 18;
pub(super) const ALG: i64 = 1;
const CRITICAL: i64 = 2;
pub(super) const KEY_ID: i64 = 4;
pub(super) const CLAIMS: i64 = 15;
pub(super) const ISSUER: i64 = 1;
pub(super) const SUBJECT: i64 = 2;
/// Deprecated in favour of [`ED25519`], which most libraries do not read yet.
pub(super) const EDDSA: i64 = -8;
const ED25519: i64 = -19;

pub(super) struct Sign1<'a> {
    pub(super) protected_bytes: &'a [u8],
    pub(super) protected: Header<'a>,
    pub(super) unprotected: Header<'a>,
    pub(super) payload: Option<&'a [u8]>,
    pub(super) signature: &'a [u8],
    pub(super) is_ed25519: bool,
    pub(super) key_id: &'a [u8],
    pub(super) issuer: &'a str,
    pub(super) subject: &'a str,
}

impl<'a> Sign1<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        type Parts<'a> = (
            &'a ByteSlice,
            Header<'a>,
            Option<&'a ByteSlice>,
            &'a ByteSlice,
        );
        let tagged: minicbor::data::Tagged<SIGN1_TAG, Parts<'a>> =
            decode(bytes, "it is not a tagged COSE_Sign1")?;
        let (protected_bytes, unprotected, payload, signature) = tagged.into_value();
        let protected: Header<'a> = decode(protected_bytes, "its protected header is not a map")?;
        let understood = !protected.0.contains_key(&CRITICAL.into());
        require(
            understood,
            Error::MalformedStatement("it has critical headers"),
        )?;
        let claims = protected.nested(CLAIMS, "it has no claims")?;
        Ok(Self {
            protected_bytes,
            unprotected,
            payload: payload.map(|bytes| &**bytes),
            signature,
            is_ed25519: matches!(
                protected.get(ALG, "it names no algorithm")?,
                EDDSA | ED25519
            ),
            key_id: protected.get::<&ByteSlice>(KEY_ID, "it names no key")?,
            issuer: claims.get(ISSUER, "it names no issuer")?,
            subject: claims.get(SUBJECT, "it names no subject")?,
            protected,
        })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label<'a> {
    Number(i64),
    Text(&'a str),
}

impl From<i64> for Label<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

/// A map whose values are decoded when asked for. Each getter takes the `fault` to report.
pub(super) struct Header<'a>(BTreeMap<Label<'a>, &'a [u8]>);

impl<'a> Header<'a> {
    pub(super) fn get<T: Decode<'a, ()>>(
        &self,
        label: impl Into<Label<'a>>,
        fault: &'static str,
    ) -> Result<T, Error> {
        decode(
            self.0
                .get(&label.into())
                .ok_or(Error::MalformedStatement(fault))?,
            fault,
        )
    }

    pub(super) fn nested(&self, label: i64, fault: &'static str) -> Result<Self, Error> {
        self.get(label, fault)
    }

    pub(super) fn byte_strings(
        &self,
        label: i64,
        fault: &'static str,
    ) -> Result<Vec<&'a [u8]>, Error> {
        let items: Vec<&'a ByteSlice> = self.get(label, fault)?;
        Ok(items.into_iter().map(|bytes| &**bytes).collect())
    }
}

impl<'a, C> Decode<'a, C> for Header<'a> {
    fn decode(decoder: &mut Decoder<'a>, _: &mut C) -> Result<Self, decode::Error> {
        let len = decoder
            .map()?
            .ok_or_else(|| decode::Error::message("indefinite length"))?;
        let mut values = BTreeMap::new();
        for _ in 0..len {
            let label = match decoder.datatype()? {
                Type::String => Label::Text(decoder.str()?),
                _ => Label::Number(decoder.i64()?),
            };
            let start = decoder.position();
            decoder.skip()?;
            let value = decoder.input().get(start..decoder.position());
            if values.insert(label, value.unwrap_or_default()).is_some() {
                return Err(decode::Error::message("repeated label"));
            }
        }
        Ok(Self(values))
    }
}

/// Decodes one item that fills `bytes`.
pub(super) fn decode<'a, T: Decode<'a, ()>>(
    bytes: &'a [u8],
    fault: &'static str,
) -> Result<T, Error> {
    let mut decoder = Decoder::new(bytes);
    decoder
        .decode()
        .ok()
        .filter(|_| cbor::at_end(&decoder))
        .ok_or(Error::MalformedStatement(fault))
}
