//! The container of a flight recording: chunks, each with a description of its types, pools of constants, and events.

use foldhash::HashMap;

const HEADER_BYTES: usize = 68;
const METADATA: u64 = 0;
const CONSTANTS: u64 = 1;
const DEEPEST: usize = 16;
/// Values take more room than their bytes, and some take no bytes at all.
const MOST_VALUES: usize = 16_000_000;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Nothing,
    Number(u64),
    Text(String),
    /// A type's id, and a key in its pool.
    Constant(u64, u64),
    /// A type's id, and its fields in order.
    Object(u64, Vec<Value>),
    List(Vec<Value>),
}

#[derive(Default)]
struct Type {
    name: String,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    of: u64,
    is_constant: bool,
    is_list: bool,
}

/// The types and the constants of one chunk.
#[derive(Default)]
pub(super) struct Chunk {
    types: HashMap<u64, Type>,
    constants: HashMap<(u64, u64), Value>,
    pub(super) ticks_a_second: f64,
    /// Which chunk of its file it is. Keys hold within one.
    pub(super) number: usize,
}

struct Reader<'a> {
    rest: &'a [u8],
    room: &'a mut usize,
}

impl Reader<'_> {
    fn bytes(&mut self, count: u64) -> Option<&[u8]> {
        self.rest.split_off(..usize::try_from(count).ok()?)
    }

    /// Seven bits a byte, and eight in the ninth.
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.bytes(1)?[0];
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        Some(number | u64::from(self.bytes(1)?[0]) << 56)
    }

    fn text(&mut self, string_type: u64) -> Option<Value> {
        Some(match self.bytes(1)?[0] {
            0 | 1 => Value::Nothing,
            2 => Value::Constant(string_type, self.number()?),
            4 => Value::Text(
                (0..self.number()?)
                    .map(|_| Some(char::from_u32(self.number()? as u32).unwrap_or('\u{fffd}')))
                    .collect::<Option<_>>()?,
            ),
            encoding => {
                let length = self.number()?;
                let bytes = self.bytes(length)?;
                Value::Text(if encoding == 3 {
                    String::from_utf8_lossy(bytes).into()
                } else {
                    bytes.iter().copied().map(char::from).collect()
                })
            }
        })
    }

    fn value(&mut self, id: u64, types: &HashMap<u64, Type>, depth: usize) -> Option<Value> {
        *self.room = self.room.checked_sub(1)?;
        let sort = types.get(&id).filter(|_| depth < DEEPEST)?;
        let field = |reader: &mut Self, field: &Field| match field.is_constant {
            true => reader.number().map(|key| Value::Constant(field.of, key)),
            false => reader.value(field.of, types, depth + 1),
        };
        Some(match &*sort.name {
            "boolean" | "byte" => Value::Number(self.bytes(1)?[0].into()),
            "char" | "short" | "int" | "long" => Value::Number(self.number()?),
            "float" => self.bytes(4).map(|_| Value::Nothing)?,
            "double" => self.bytes(8).map(|_| Value::Nothing)?,
            "java.lang.String" => self.text(id)?,
            _ => {
                let fields = sort.fields.iter().map(|it| match it.is_list {
                    true => {
                        (0..self.number()?).map(|_| field(self, it)).collect::<Option<_>>().map(Value::List)
                    }
                    false => field(self, it),
                });
                Value::Object(id, fields.collect::<Option<_>>()?)
            }
        })
    }

    /// An element of the metadata's tree. A class comes before its fields.
    fn element(&mut self, texts: &[String], types: &mut Vec<(u64, Type)>, depth: usize) -> Option<()> {
        let text = |reader: &mut Self| texts.get(reader.number()? as usize).map(String::as_str);
        let name = text(self).filter(|_| depth < DEEPEST)?;
        let attributes: HashMap<&str, &str> =
            (0..self.number()?).map(|_| text(self).zip(text(self))).collect::<Option<_>>()?;
        let (label, id) =
            (|| Some(attributes.get("name")?.to_string()), |key| attributes.get(key)?.parse().ok());
        match name {
            "class" => types.push((id("id")?, Type { name: label()?, fields: Vec::new() })),
            "field" => {
                let (is_constant, is_list) =
                    (attributes.contains_key("constantPool"), attributes.contains_key("dimension"));
                types.last_mut()?.1.fields.push(Field {
                    name: label()?,
                    of: id("class")?,
                    is_constant,
                    is_list,
                });
            }
            _ => {}
        }
        (0..self.number()?).try_for_each(|_| self.element(texts, types, depth + 1))
    }

    /// The next event's type and its body.
    fn event<'a>(rest: &mut &'a [u8], room: &'a mut usize) -> Option<(u64, Reader<'a>)> {
        let length = Reader { rest, room }.number().filter(|length| *length > 0)?;
        let mut body = Reader { rest: rest.split_off(..usize::try_from(length).ok()?)?, room };
        body.number()?;
        Some((body.number()?, body))
    }
}

impl Chunk {
    /// Hands over each event of a file whose type is accepted, and returns how long each chunk took. `None` if a chunk is cut or damaged.
    pub(super) fn each_event(
        mut file: &[u8],
        is_wanted: impl Fn(&str) -> bool,
        mut each: impl FnMut(&Self, &str, &Value),
    ) -> Option<Vec<std::time::Duration>> {
        let mut durations = Vec::new();
        while !file.is_empty() {
            let header = file.first_chunk::<HEADER_BYTES>().filter(|header| header.starts_with(b"FLR\0"))?;
            let number = |offset: usize| header[offset..].first_chunk().copied().map(u64::from_be_bytes);
            let (ticks_a_second, duration) =
                (number(56)? as f64, std::time::Duration::from_nanos(number(40)?));
            let metadata_at = usize::try_from(number(24)?).ok()?;
            let bytes = file.split_off(..usize::try_from(number(8)?).ok()?.max(HEADER_BYTES))?;
            // Each byte of a real one holds a value at most.
            let mut room = MOST_VALUES.min(4 * bytes.len());
            let chunk = Self {
                ticks_a_second,
                number: durations.len(),
                ..Self::read(bytes, metadata_at, &mut room)?
            };
            let (mut rest, mut room) = (&bytes[HEADER_BYTES..], 4 * bytes.len());
            while !rest.is_empty() {
                let (mut after, mut left) = (rest, room.min(MOST_VALUES / 16));
                let before = left;
                let (id, mut body) = Reader::event(&mut after, &mut left)?;
                let length = rest.len() - after.len();
                if let Some(sort) =
                    chunk.types.get(&id).filter(|sort| id > CONSTANTS && is_wanted(&sort.name))
                {
                    each(&chunk, &sort.name, &body.value(id, &chunk.types, 0)?);
                }
                (rest, room) = (&rest[length..], room - (before - left));
            }
            durations.push(duration);
        }
        Some(durations)
    }

    fn read(bytes: &[u8], metadata_at: usize, room: &mut usize) -> Option<Self> {
        let (_, mut metadata) =
            Reader::event(&mut bytes.get(metadata_at..)?, room).filter(|(id, _)| *id == METADATA)?;
        (0..3).try_for_each(|_| metadata.number().map(drop))?;
        let text = |value| if let Value::Text(text) = value { text } else { String::new() };
        let texts: Vec<String> =
            (0..metadata.number()?).map(|_| metadata.text(0).map(text)).collect::<Option<_>>()?;
        let mut types = Vec::new();
        metadata.element(&texts, &mut types, 0)?;
        let (mut chunk, mut rest) =
            (Self { types: types.into_iter().collect(), ..Self::default() }, &bytes[HEADER_BYTES..]);
        while !rest.is_empty() {
            let mut after = rest;
            let (id, mut body) = Reader::event(&mut after, room)?;
            let length = rest.len() - after.len();
            if id == CONSTANTS {
                (0..3).try_for_each(|_| body.number().map(drop))?;
                body.bytes(1)?;
                for _ in 0..body.number()? {
                    let of = body.number()?;
                    for _ in 0..body.number()? {
                        chunk.constants.insert((of, body.number()?), body.value(of, &chunk.types, 0)?);
                    }
                }
            }
            rest = &rest[length..];
        }
        Some(chunk)
    }

    /// The value at the end of a path of fields, through any constants on the way.
    pub(super) fn at<'a>(&'a self, value: &'a Value, path: &[&str]) -> Option<&'a Value> {
        let resolved = |value: &'a Value| {
            if let Value::Constant(of, key) = value { self.constants.get(&(*of, *key)) } else { Some(value) }
        };
        path.iter().try_fold(resolved(value)?, |value, name| {
            let Value::Object(id, fields) = value else { return None };
            resolved(fields.get(self.types.get(id)?.fields.iter().position(|field| field.name == *name)?)?)
        })
    }

    /// A field as it is stored, which for a constant is its key.
    pub(super) fn key(&self, value: &Value, name: &str) -> Option<u64> {
        let Value::Object(id, fields) = value else { return None };
        let field = fields.get(self.types.get(id)?.fields.iter().position(|field| field.name == name)?)?;
        if let Value::Constant(_, key) = field { Some(*key) } else { None }
    }

    pub(super) fn text<'a>(&'a self, value: &'a Value, path: &[&str]) -> Option<&'a str> {
        if let Value::Text(text) = self.at(value, path)? { Some(text) } else { None }
    }

    pub(super) fn number(&self, value: &Value, path: &[&str]) -> Option<u64> {
        if let Value::Number(number) = self.at(value, path)? { Some(*number) } else { None }
    }
}
