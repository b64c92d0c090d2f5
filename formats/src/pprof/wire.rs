//! Walks the fields of a protobuf message without copying them.

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};

use super::NAME;
use crate::DecodeError;

pub(super) const CUT: DecodeError = DecodeError::Cut { format: NAME };

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Fixed,
}

/// Each field's number and value. It ends after the first error.
pub(super) fn fields(mut message: &[u8]) -> impl Iterator<Item = Result<(u32, Value<'_>), DecodeError>> {
    std::iter::from_fn(move || {
        (!message.is_empty()).then(|| field(&mut message).inspect_err(|_| message = &[]))
    })
}

fn field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Value<'a>), DecodeError> {
    let whole = rest.iter().take(10).any(|byte| *byte < 0x80) || rest.len() >= 10;
    let (number, wire_type) = decode_key(rest).map_err(|error| if whole { damaged(error) } else { CUT })?;
    let value = match wire_type {
        WireType::Varint => Value::Number(decode_varint(rest).map_err(|_| CUT)?),
        WireType::LengthDelimited => {
            let length = decode_varint(rest).ok().and_then(|length| usize::try_from(length).ok());
            Value::Bytes(length.and_then(|length| rest.split_off(..length)).ok_or(CUT)?)
        }
        WireType::SixtyFourBit => rest.split_off(..8).map(|_| Value::Fixed).ok_or(CUT)?,
        WireType::ThirtyTwoBit => rest.split_off(..4).map(|_| Value::Fixed).ok_or(CUT)?,
        WireType::StartGroup | WireType::EndGroup => return Err(damaged("a field has an unknown type")),
    };
    Ok((number, value))
}

pub(super) fn message<M: Message + Default>(bytes: &[u8]) -> Result<M, DecodeError> {
    M::decode(bytes).map_err(damaged)
}

pub(super) fn damaged(detail: impl std::fmt::Display) -> DecodeError {
    DecodeError::damaged(NAME, detail)
}
