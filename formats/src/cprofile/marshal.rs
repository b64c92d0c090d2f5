//! The part of Python's `marshal` format that cProfile writes.

use std::rc::Rc;

const DEEPEST: usize = 8;
const MOST_VALUES: usize = 20_000_000;
/// On a type's byte: later values may refer to this one.
const IS_KEPT: u8 = 0x80;

#[derive(Clone)]
pub(super) enum Value {
    Number(f64),
    Text(Rc<str>),
    /// A tuple, or a dict's keys and values in turn.
    List(Rc<[Value]>),
    /// The end of a dict.
    End,
}

pub(super) struct Reader<'a> {
    pub(super) rest: &'a [u8],
    kept: Vec<Value>,
    count: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, kept: Vec::new(), count: 0 }
    }

    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let Some(bytes) = self.rest.split_off(..N) else {
            self.rest = &[];
            return None;
        };
        bytes.try_into().ok()
    }

    fn length(&mut self, is_short: bool) -> Option<usize> {
        if is_short {
            Some(self.bytes::<1>()?[0].into())
        } else {
            usize::try_from(u32::from_le_bytes(self.bytes()?)).ok()
        }
    }

    pub(super) fn value(&mut self, depth: usize) -> Option<Value> {
        let [tag] = self.bytes().filter(|_| depth < DEEPEST && self.count < MOST_VALUES)?;
        self.count += 1;
        let place = (tag & IS_KEPT != 0).then_some(self.kept.len());
        self.kept.extend(place.map(|_| Value::End));
        let value = match tag & !IS_KEPT {
            b'0' => Value::End,
            b'i' => Value::Number(i32::from_le_bytes(self.bytes()?).into()),
            b'g' => Value::Number(f64::from_le_bytes(self.bytes()?)),
            b'l' => {
                let digits = 0..i32::from_le_bytes(self.bytes()?).unsigned_abs().min(64) as i32;
                Value::Number(
                    digits
                        .map(|place| {
                            Some(f64::from(u16::from_le_bytes(self.bytes()?)) * 32768_f64.powi(place))
                        })
                        .sum::<Option<_>>()?,
                )
            }
            b'r' => self.length(false).and_then(|place| self.kept.get(place).cloned())?,
            sort @ (b'z' | b'Z' | b'a' | b'A' | b'u' | b't' | b's') => {
                let length = self.length(sort.eq_ignore_ascii_case(&b'z'))?.min(self.rest.len());
                Value::Text(String::from_utf8_lossy(self.rest.split_off(..length)?).into())
            }
            sort @ (b')' | b'(') => Value::List(
                (0..self.length(sort == b')')?).map(|_| self.value(depth + 1)).collect::<Option<_>>()?,
            ),
            b'{' => {
                let mut items = Vec::new();
                loop {
                    match self.value(depth + 1)? {
                        Value::End => break Value::List(items.into()),
                        item => items.push(item),
                    }
                }
            }
            _ => return None,
        };
        place.into_iter().for_each(|place| self.kept[place] = value.clone());
        Some(value)
    }
}
