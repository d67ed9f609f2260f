//! Reads a YAML entry in the few regular forms that llc prints, ten times as fast as a YAML parser.

use serde::de::value::{BorrowedStrDeserializer, Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserialize, Deserializer, Error as _, IntoDeserializer, Visitor};

/// `None` unless the text is one scalar, a mapping of scalars, or a list of such mappings, and is a `T`.
pub(super) fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    let mut reader = Reader { rest: text };
    let is_block = reader.skip_space();
    if !is_block {
        let scalar = reader.scalar()?;
        reader.skip_space();
        return T::deserialize(scalar).ok().filter(|_| reader.rest.is_empty());
    }
    let (is_list, mut pairs, mut starts) =
        (reader.rest.starts_with('-'), Vec::with_capacity(text.len() / 16), Vec::new());
    while !reader.rest.is_empty() {
        if is_list && reader.eat("- ") {
            starts.push(pairs.len());
            if reader.eat("{ ") {
                reader.flow_pairs(&mut pairs)?;
                continue;
            }
        }
        pairs.push(reader.pair()?);
        (reader.skip_space() || reader.rest.is_empty()).then_some(())?;
    }
    if !is_list {
        return T::deserialize(mapping(&pairs)).ok();
    }
    starts.push(pairs.len());
    let items = starts.windows(2).map(|ends| mapping(&pairs[ends[0]..ends[1]]));
    T::deserialize(SeqDeserializer::new(items)).ok()
}

type Pair<'a> = (Scalar<'a>, Scalar<'a>);

fn mapping<'a>(pairs: &[Pair<'a>]) -> MapDeserializer<'a, impl Iterator<Item = Pair<'a>>, Error> {
    MapDeserializer::new(pairs.iter().copied())
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    #[inline(always)]
    fn take(&mut self, accept: impl Fn(u8) -> bool) -> &'a str {
        let length = self.rest.bytes().position(|byte| !accept(byte)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    /// Whether it crosses a line's end.
    #[inline(always)]
    fn skip_space(&mut self) -> bool {
        match self.rest.as_bytes() {
            [b'!'..=u8::MAX, ..] => false,
            [b' ', b'!'..=u8::MAX, ..] => !self.eat(" "),
            _ => self.skip_more_space(),
        }
    }

    fn skip_more_space(&mut self) -> bool {
        self.take(|byte| matches!(byte, b' ' | b'\r'));
        !self.take(|byte| matches!(byte, b' ' | b'\r' | b'\n')).is_empty()
    }

    fn flow_pairs(&mut self, pairs: &mut Vec<Pair<'a>>) -> Option<()> {
        loop {
            pairs.push(self.pair()?);
            let has_more = self.eat(",");
            (has_more || self.eat(" }")).then_some(())?;
            self.skip_space();
            if !has_more {
                return Some(());
            }
        }
    }

    fn pair(&mut self) -> Option<Pair<'a>> {
        let key = Scalar { text: self.take(crate::cursor::is_word), is_quoted: true };
        (self.eat(": ") && !self.skip_space()).then_some(())?;
        Some((key, self.scalar()?))
    }

    fn scalar(&mut self) -> Option<Scalar<'a>> {
        let is_quoted = self.eat("'");
        let text = match is_quoted {
            true => self.take(|byte| !matches!(byte, b'\'' | b'\n')),
            false => self.take(crate::cursor::is_word),
        };
        let is_whole = if is_quoted { self.eat("'") } else { !matches!(text, "" | "null") };
        is_whole.then_some(Scalar { text, is_quoted })
    }
}

#[derive(Clone, Copy)]
struct Scalar<'a> {
    text: &'a str,
    is_quoted: bool,
}

impl<'a> IntoDeserializer<'a, Error> for Scalar<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Scalar<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text.trim_start_matches('-').as_bytes() {
            _ if self.is_quoted => visitor.visit_borrowed_str(self.text),
            b"true" | b"false" => visitor.visit_bool(self.text.parse().map_err(Error::custom)?),
            b"0" | [b'1'..=b'9', ..] => {
                visitor.visit_i64(self.text.parse().map_err(Error::custom)?)
            }
            _ => visitor.visit_borrowed_str(self.text),
        }
    }

    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.text)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.text))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct
    }
}
