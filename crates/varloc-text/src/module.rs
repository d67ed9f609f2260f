//! Reads the top level of an IR module: its symbols and metadata.

use crate::cursor::Cursor;
use crate::error::Result;
use crate::metadata::{MetadataReader, skip_node};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use varloc_ir::{Function, Global, Linkage, Module, Span};

/// The offsets of the entities that the `.ll` reader parses in full later.
#[derive(Debug, Default)]
pub(crate) struct Outline<'a> {
    /// The start of each `%name = type …`.
    pub(crate) types: Vec<usize>,
    /// The start of each of the module's globals.
    pub(crate) globals: Vec<usize>,
    /// What follows `define` or `declare`, for each of the module's functions.
    pub(crate) functions: Vec<Span>,
    /// The `uselistorder` directives outside functions.
    pub(crate) use_orders: Vec<Span>,
    pub(crate) attribute_groups: FxHashMap<u32, &'a str>,
}

/// Reads the module in `part` of the text. Its metadata goes to `metadata`, not to the result.
pub(crate) fn read<'a>(
    text: &'a str,
    part: Range<usize>,
    metadata: &mut MetadataReader<'a>,
) -> Result<Module<'a>> {
    Ok(read_outlined(text, part, metadata)?.0)
}

/// Like [`read`], and also returns the offsets of the entities.
pub(crate) fn read_outlined<'a>(
    text: &'a str,
    part: Range<usize>,
    metadata: &mut MetadataReader<'a>,
) -> Result<(Module<'a>, Outline<'a>)> {
    let mut module = Module::default();
    let mut outline = Outline::default();
    let groups = &mut outline.attribute_groups;
    let mut group_uses = Vec::new();
    metadata.expect_text(part.len());
    let cursor = &mut Cursor::new(text, part);
    loop {
        cursor.skip_lines();
        let start = *cursor;
        match cursor.peek() {
            None => break,
            Some(b'!') => metadata.definition(cursor)?,
            Some(b'@') => match global(cursor, metadata)? {
                Entity::Variable(global) => {
                    module.globals.push(global);
                    outline.globals.push(start.position());
                }
                Entity::Alias(name) => module.aliases.push(name),
            },
            Some(b'%') => {
                outline.types.push(start.position());
                skip_entity(cursor)?;
            }
            Some(b'$' | b'^') => skip_entity(cursor)?,
            Some(_) => match cursor.word() {
                keyword @ ("define" | "declare") => {
                    let header = cursor.position();
                    let (function, uses) = function(cursor, keyword == "define", metadata)?;
                    outline.functions.push(cursor.span_since(header));
                    module.functions.push(function);
                    group_uses.push(uses);
                }
                "attributes" => {
                    cursor.expect("#")?;
                    let number: u32 = cursor.number("an attribute group's number")?;
                    cursor.expect("=")?;
                    groups.insert(number, cursor.token()?.trim_matches(['{', '}', ' ']));
                }
                "source_filename" => {
                    cursor.expect("=")?;
                    module.source_filename = Some(cursor.string()?.decode());
                }
                "target" => target(cursor, &mut module)?,
                "module" => {
                    cursor.expect("asm")?;
                    module.assembly.push(cursor.string()?);
                }
                "uselistorder" | "uselistorder_bb" => {
                    skip_entity(cursor)?;
                    outline.use_orders.push(cursor.span_since(start.position()));
                }
                "deplibs" => skip_entity(cursor)?,
                _ => return Err(start.expected("a global, a function or metadata")),
            },
        }
    }
    for (function, uses) in module.functions.iter_mut().zip(group_uses) {
        function.attributes.extend(uses.iter().filter_map(|number| groups.get(number).copied()));
    }
    metadata.check_defined(text)?;
    Ok((module, outline))
}

fn skip_entity(cursor: &mut Cursor) -> Result<()> {
    while !cursor.at_line_end() {
        cursor.token()?;
    }
    Ok(())
}

fn target<'a>(cursor: &mut Cursor<'a>, module: &mut Module<'a>) -> Result<()> {
    let field = if cursor.eat_keyword("triple") {
        &mut module.triple
    } else if cursor.eat_keyword("datalayout") {
        &mut module.data_layout
    } else {
        return Err(cursor.expected("`triple` or `datalayout`"));
    };
    cursor.expect("=")?;
    *field = Some(cursor.string()?.0);
    Ok(())
}

enum Entity<'a> {
    Variable(Global<'a>),
    /// An alias or ifunc.
    Alias(Cow<'a, str>),
}

/// Reads `@name = …`.
fn global<'a>(cursor: &mut Cursor<'a>, metadata: &mut MetadataReader<'a>) -> Result<Entity<'a>> {
    let mut global = Global::default();
    cursor.expect("@")?;
    global.name = cursor.name()?.decode();
    global.is_definition = true;
    cursor.expect("=")?;
    let mut value = None;
    while !cursor.at_line_end() {
        if cursor.eat_keyword("!dbg") {
            global.debug.push(metadata.reference(cursor)?);
            continue;
        }
        match cursor.token()? {
            "@" | "%" | "!" => drop(cursor.token()?),
            "," => cursor.skip_lines(),
            word @ ("global" | "constant") if value.is_none() => {
                (value, global.is_constant) = (Some(cursor.position()), word == "constant");
            }
            "thread_local" => global.thread_local = true,
            "addrspace" if value.is_none() => {
                let number = cursor.token()?.trim_matches(['(', ')']).trim();
                global.address_space = number.parse().unwrap_or(0);
            }
            "section" => global.section = Some(cursor.string()?.decode()),
            word => {
                global.linkage = linkage(word).unwrap_or(global.linkage);
                global.is_definition &= !matches!(word, "external" | "extern_weak");
            }
        }
    }
    global.value = value.map_or("", |start| cursor.since(start).trim_start());
    Ok(if value.is_some() { Entity::Variable(global) } else { Entity::Alias(global.name) })
}

/// Reads what follows `define` or `declare`. Also returns the numbers of its attribute groups.
fn function<'a>(
    cursor: &mut Cursor<'a>,
    is_definition: bool,
    metadata: &mut MetadataReader<'a>,
) -> Result<(Function<'a>, Vec<u32>)> {
    let mut function = Function::default();
    while !cursor.eat("@") {
        if cursor.eat_keyword("!dbg") {
            function.subprogram = Some(metadata.reference(cursor)?);
        } else if cursor.peek().is_none() {
            return Err(cursor.expected("the function's name"));
        } else {
            let word = cursor.token()?;
            function.linkage = linkage(word).unwrap_or(function.linkage);
            function.is_kernel |= matches!(word, "amdgpu_kernel" | "ptx_kernel" | "spir_kernel");
        }
        cursor.skip_lines();
    }
    function.name = cursor.name()?.decode();
    if !cursor.at("(") {
        return Err(cursor.expected("`(`"));
    }
    cursor.token()?;

    let attributes = cursor.position();
    let mut groups = Vec::new();
    loop {
        if is_definition {
            cursor.skip_lines();
        }
        if cursor.at_line_end() || cursor.at("{") {
            break;
        } else if cursor.eat_keyword("!dbg") {
            function.subprogram = Some(metadata.reference(cursor)?);
        } else if cursor.eat("!") {
            cursor.word();
            skip_node(cursor)?;
        } else if cursor.eat("#") {
            groups.push(cursor.number("an attribute group's number")?);
        } else if matches!(cursor.token()?, "prefix" | "prologue") {
            cursor.ir_type()?;
            cursor.token()?;
        }
    }
    function.attributes.push(cursor.since(attributes));

    if is_definition {
        if !cursor.at("{") {
            return Err(cursor.expected("the function's body"));
        }
        let start = cursor.position();
        function.body = Some(Span::new(start + 1..start + cursor.token()?.len() - 1));
    }
    Ok((function, groups))
}

fn linkage(word: &str) -> Option<Linkage> {
    Some(match word {
        "private" => Linkage::Private,
        "internal" => Linkage::Internal,
        "available_externally" => Linkage::AvailableExternally,
        "linkonce" => Linkage::Linkonce,
        "linkonce_odr" => Linkage::LinkonceOdr,
        "weak" => Linkage::Weak,
        "weak_odr" => Linkage::WeakOdr,
        "common" => Linkage::Common,
        "appending" => Linkage::Appending,
        "extern_weak" => Linkage::ExternWeak,
        _ => return None,
    })
}
