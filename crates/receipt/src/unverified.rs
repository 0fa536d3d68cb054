//! Reads bodies without checking any signature, for a store that indexes bodies which it checks by
//! other means. Nothing here is evidence.

use canon_hash::{Map, Value};
use minicbor::Decoder;
use minicbor::data::Type;

use crate::cbor::{self, TRAILING_BYTES, damaged};
use crate::error::require;
use crate::{Error, UnverifiedReceipt};

/// The value of one of a body's members, borrowed from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member<'a> {
    /// A text string.
    Text(&'a str),
    /// Any other CBOR item, for [`decode_item`].
    Other(&'a [u8]),
}

/// The body bytes that a claim carries.
///
/// # Errors
///
/// If `body_cbor_hex` is not lower-case hex.
pub fn body(claim: &UnverifiedReceipt) -> Result<Vec<u8>, Error> {
    claim.body_bytes()
}

/// Decodes a body.
///
/// # Errors
///
/// Unless it is one map, free of tags, byte strings, indefinite lengths, keys that are repeated or
/// not text, numbers that are not finite or pass 64 bits, unknown simple values and nesting past 16.
pub fn decode(body: &[u8]) -> Result<Map, Error> {
    whole(body, |decoder| cbor::read_map(decoder, 0))
}

/// Decodes a [`Member::Other`].
///
/// # Errors
///
/// As [`decode`], but the item need not be a map.
pub fn decode_item(item: &[u8]) -> Result<Value, Error> {
    whole(item, |decoder| cbor::read_value(decoder, 1))
}

/// Walks a body's members without allocating, and stops after the first error. Unlike [`decode`],
/// it does not notice a repeated key or look inside a [`Member::Other`].
pub fn members(body: &[u8]) -> impl Iterator<Item = Result<(&str, Member<'_>), Error>> {
    let mut decoder = Decoder::new(body);
    let mut remaining = Some(cbor::read_map_len(&mut decoder));
    std::iter::from_fn(move || match remaining.take()? {
        Err(error) => Some(Err(error)),
        Ok(0) => (!cbor::at_end(&decoder)).then_some(Err(TRAILING_BYTES)),
        Ok(count) => Some(read_member(&mut decoder).inspect(|_| remaining = Some(Ok(count - 1)))),
    })
}

fn read_member<'a>(decoder: &mut Decoder<'a>) -> Result<(&'a str, Member<'a>), Error> {
    let key = cbor::read_key(decoder)?;
    if decoder.datatype().map_err(damaged)? == Type::String {
        return Ok((key, Member::Text(decoder.str().map_err(damaged)?)));
    }
    Ok((
        key,
        Member::Other(cbor::read_raw(decoder).map_err(damaged)?),
    ))
}

fn whole<T>(
    bytes: &[u8],
    read: impl FnOnce(&mut Decoder<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut decoder = Decoder::new(bytes);
    let item = read(&mut decoder)?;
    require(cbor::at_end(&decoder), TRAILING_BYTES)?;
    Ok(item)
}
