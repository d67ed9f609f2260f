//! Reads the metadata nodes of a request, as `cpp/Tables.h` writes them.

use crate::wire::{Malformed, Reader, Result};
use smallvec::SmallVec;
use varloc_expr::Expr;
use varloc_ir::{DebugLoc, Key, Kind, MdId, Metadata, NewNode, Value};

#[inline]
pub(super) fn reference(from: &mut Reader<'_>, count: usize) -> Result<Option<MdId>> {
    match from.optional()? {
        Some(number) if number as usize >= count => Err(Malformed),
        number => Ok(number.map(|it| MdId::new(it as usize))),
    }
}

/// Each node has only the fields that locations depend on. A composite type's `extraData` has a bit for each byte of padding.
pub(crate) fn read<'a>(from: &mut Reader<'_>) -> Result<Metadata<'a>> {
    let (count, mut metadata) = (from.length()?, Metadata::default());
    metadata.make_room(count);
    let child =
        |from: &mut Reader<'_>| Ok(reference(from, count)?.map_or(Value::Null, Value::Node));
    let size = |from: &mut Reader<'_>| Ok((Key::Size, Value::Int(from.wide()?.cast_signed())));
    for _ in 0..count {
        let id = metadata.reserve();
        let mut define = |kind, fields: &[(Key, Value<'a>)]| {
            metadata.define(id, NewNode::new(kind), fields.iter().cloned());
        };
        match from.word()? {
            0 => {}
            1 => {
                let location = DebugLoc {
                    line: from.word()?,
                    column: from.word()?,
                    scope: reference(from, count)?.ok_or(Malformed)?,
                    inlined_at: reference(from, count)?,
                    atom_group: 0,
                    atom_rank: 0,
                };
                metadata.define_location(id, NewNode::new(Kind::Location), location);
            }
            2 => {
                let elements: SmallVec<[u64; 16]> = from.list(Reader::wide)?;
                // One that is not understood stays an empty tuple, and unbinds its variable.
                if let Ok(expr) = Expr::from_elements(&elements)
                    && expr.validate().is_ok()
                {
                    metadata.define_expr(id, NewNode::new(Kind::Expression), expr);
                }
            }
            3 => {
                let (scope, ty) = (child(from)?, child(from)?);
                let position = Some(from.word()?).filter(|&it| it > 0);
                let position = position.map_or(Value::Null, |it| Value::Int(it.into()));
                let fields = [(Key::Scope, scope), (Key::Type, ty), (Key::Arg, position)];
                define(Kind::LocalVariable, &fields);
            }
            4 => define(Kind::Subprogram, &[]),
            5 => define(Kind::LexicalBlock, &[(Key::Scope, child(from)?)]),
            6 => define(Kind::LexicalBlockFile, &[(Key::Scope, child(from)?)]),
            7 => {
                let name = varloc_dwarf::gimli::DwAte(from.word()? as u8).static_string();
                let encoding = (Key::Encoding, name.map_or(Value::Null, Value::Word));
                define(Kind::BasicType, &[encoding, size(from)?]);
            }
            8 => define(Kind::DerivedType, &[(Key::BaseType, child(from)?), size(from)?]),
            9 => {
                let flags = if from.flag()? { "DIFlagTypePassByValue" } else { "" };
                let padding = (Key::ExtraData, Value::Int(from.wide()?.cast_signed()));
                define(
                    Kind::CompositeType,
                    &[(Key::Flags, Value::Word(flags)), padding, size(from)?],
                );
            }
            _ => return Err(Malformed),
        }
    }
    Ok(metadata)
}
