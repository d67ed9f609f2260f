//! Adds `DW_CFA_undefined` rules to `.debug_frame` where a function overwrites its caller's registers.

use super::tables::Tables;
use super::{ObjectError, Place, SectionId};
use gimli::leb128::write::Leb128;
use gimli::{EndianSlice, Reader, RunTimeEndian, UnwindSection, constants as dw};
use object::{Endian, elf};
use rustc_hash::FxHashMap;
use varloc_llvm::mir::Overwrite;

/// Overwrites, by the start of their function.
pub type Overwrites = FxHashMap<Place, Vec<Overwrite>>;

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;

/// Makes each register undefined from where it is overwritten, unless its function saves it.
pub(super) fn mark_undefined(tables: &mut Tables, all: &Overwrites) -> Result<(), ObjectError> {
    let find = |index| tables.sections.iter().position(|it| it.relocated_section() == Some(index));
    let frame = tables.sections.iter().position(|it| it.name == &b".debug_frame"[..]);
    let Some((frame, table)) = frame.and_then(|frame| Some((frame, find(frame)?))) else {
        return Ok(());
    };
    let old = tables.contents(&tables.sections[frame])?;
    let damaged = || ObjectError::Malformed("`.debug_frame` cannot be read".to_owned());
    let (mut bytes, starts) = rewrite(tables, &old, table, all).ok_or_else(damaged)?;
    let moved = |offset: u64| {
        let before = starts.partition_point(|it| it.old <= offset);
        starts[..before].last().map_or(offset, |it| offset - it.old + it.new)
    };

    // Each entry refers to its common part by an offset in this section.
    let mut relocations = tables.sections[table].relocations.clone();
    for relocation in &mut relocations {
        relocation.r_offset = moved(relocation.r_offset);
        if tables.symbols[relocation.r_sym as usize].entry.section == Some(frame as u32) {
            let at = relocation.r_offset as usize;
            let stored = tables.number(&bytes, at, 4).ok_or_else(damaged)?;
            tables.store(&mut bytes[at..at + 4], moved(stored));
            relocation.r_addend = moved(relocation.r_addend as u64) as i64;
        }
    }
    tables.sections[table].relocations = relocations;
    let compression = tables.compression(&tables.sections[frame]);
    tables.sections[frame].bytes = bytes.into();
    tables.sections[frame].header.sh_flags.0 &= !elf::SHF_COMPRESSED.0;
    compression.into_iter().for_each(|compression| tables.compress(frame, compression));
    Ok(())
}

/// The offset of an entry, before and after.
struct Start {
    old: u64,
    new: u64,
}

/// The new section, whose entries still have the old offsets in them. `table` has its relocations.
fn rewrite(
    tables: &Tables,
    old: &[u8],
    table: usize,
    all: &Overwrites,
) -> Option<(Vec<u8>, Vec<Start>)> {
    let endian =
        if tables.endian.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let word = if tables.is_64 { 8 } else { 4 };
    let mut section = gimli::DebugFrame::new(old, endian);
    section.set_address_size(word as u8);
    let relocations = tables.sections[table].relocations.iter();
    let relocations: FxHashMap<_, _> = relocations.map(|it| (it.r_offset as usize, it)).collect();
    let target = |at: usize, size: usize| {
        let relocation = relocations.get(&at)?;
        let symbol = &tables.symbols[relocation.r_sym as usize].entry;
        let offset = tables.number(old, at, size)?.wrapping_add_signed(relocation.r_addend);
        let section = SectionId::new(symbol.section? as usize);
        Some(Place { section, offset: offset.wrapping_add(symbol.st_value) })
    };

    let (mut new, mut starts, mut start) = (Vec::new(), Vec::new(), 0);
    while start < old.len() {
        // A function's entry has a length, its common part, its address and its size.
        let entry = old[start..].get(..4 + tables.number(old, start, 4)? as usize)?;
        let at = new.len();
        starts.push(Start { old: start as u64, new: at as u64 });
        let function = target(start + 8, word).and_then(|function| all.get(&function));
        if let Some((overwrites, common)) = function.zip(target(start + 4, 4)) {
            let common = gimli::DebugFrameOffset(common.offset as usize);
            let common = section.cie_from_offset(&Default::default(), common).ok()?;
            let (header, program) = entry.split_at_checked(8 + 2 * word)?;
            new.extend(header);
            let steps = steps(Bytes::new(program, endian), common.code_alignment_factor())?;
            merge(tables, &steps, overwrites, common.code_alignment_factor(), &mut new);
            new.resize(at + (new.len() - at).next_multiple_of(word), dw::DW_CFA_nop.0);
            let length = new.len() - at - 4;
            tables.store(&mut new[at..at + 4], length as u64);
        } else {
            new.extend(entry);
        }
        start += entry.len();
    }
    Some((new, starts))
}

/// A call frame instruction that is no advance.
struct Step<'a> {
    /// Where in the function it takes effect.
    offset: u64,
    bytes: &'a [u8],
    /// The register that it gives a rule.
    register: Option<u64>,
}

fn steps(mut program: Bytes<'_>, alignment: u64) -> Option<Vec<Step<'_>>> {
    let (mut steps, mut offset) = (Vec::new(), 0u64);
    while !program.is_empty() {
        let (rest, code) = (program.slice(), program.read_u8().ok()?);
        let (high, low) = (dw::DwCfa(code & 0xc0), u64::from(code & 0x3f));
        let op = if high == dw::DW_CFA_nop { dw::DwCfa(code) } else { high };
        let advance = match op {
            dw::DW_CFA_nop => Some(0),
            dw::DW_CFA_advance_loc => Some(low),
            dw::DW_CFA_advance_loc1 => Some(program.read_u8().ok()?.into()),
            dw::DW_CFA_advance_loc2 => Some(program.read_u16().ok()?.into()),
            dw::DW_CFA_advance_loc4 => Some(program.read_u32().ok()?.into()),
            _ => None,
        };
        if let Some(advance) = advance {
            offset = offset.checked_add(advance.checked_mul(alignment)?)?;
            continue;
        }
        let register = match op {
            dw::DW_CFA_offset => Some(low),
            dw::DW_CFA_offset_extended
            | dw::DW_CFA_offset_extended_sf
            | dw::DW_CFA_val_offset
            | dw::DW_CFA_val_offset_sf
            | dw::DW_CFA_register
            | dw::DW_CFA_undefined
            | dw::DW_CFA_expression
            | dw::DW_CFA_val_expression => Some(program.read_uleb128().ok()?),
            _ => None,
        };
        skip_operands(op, &mut program)?;
        steps.push(Step { offset, bytes: &rest[..rest.len() - program.len()], register });
    }
    Some(steps)
}

/// Skips what an instruction has after any register that it gives a rule.
fn skip_operands(op: dw::DwCfa, program: &mut Bytes<'_>) -> Option<()> {
    let numbers = match op {
        dw::DW_CFA_set_loc => return None,
        dw::DW_CFA_def_cfa_expression | dw::DW_CFA_expression | dw::DW_CFA_val_expression => {
            let length = program.read_uleb128().ok()?;
            return program.skip(length.try_into().ok()?).ok();
        }
        dw::DW_CFA_def_cfa | dw::DW_CFA_def_cfa_sf => 2,
        dw::DW_CFA_restore
        | dw::DW_CFA_undefined
        | dw::DW_CFA_remember_state
        | dw::DW_CFA_restore_state
        | dw::DW_CFA_GNU_window_save => 0,
        _ => 1,
    };
    (0..numbers).try_for_each(|_| program.skip_leb128().ok())
}

/// Writes the steps, with a rule for each overwritten register that has none.
fn merge(
    tables: &Tables,
    steps: &[Step<'_>],
    overwrites: &[Overwrite],
    alignment: u64,
    out: &mut Vec<u8>,
) {
    let undefine = |it: &Overwrite| {
        [&[dw::DW_CFA_undefined.0], Leb128::unsigned(it.register.0.into()).bytes()].concat()
    };
    let is_saved = |it: &Overwrite| steps.iter().any(|s| s.register == Some(it.register.0.into()));
    let lost: Vec<_> = overwrites.iter().filter(|it| !is_saved(it)).collect();
    let mut merged = Vec::new();
    for step in steps {
        merged.push((step.offset, step.bytes.to_vec()));
        if step.bytes == [dw::DW_CFA_restore_state.0] {
            let earlier = lost.iter().filter(|it| it.offset < step.offset);
            merged.extend(earlier.map(|it| (step.offset, undefine(it))));
        }
    }
    merged.extend(lost.iter().map(|it| (it.offset, undefine(it))));
    merged.sort_by_key(|&(offset, _)| offset);

    let mut done = 0;
    for (offset, bytes) in merged {
        let offset = offset / alignment.max(1);
        match offset - std::mem::replace(&mut done, offset) {
            0 => {}
            delta @ ..0x40 => out.push(dw::DW_CFA_advance_loc.0 | delta as u8),
            delta => {
                let mut field = [0; 4];
                tables.store(&mut field, delta);
                out.push(dw::DW_CFA_advance_loc4.0);
                out.extend(field);
            }
        }
        out.extend(bytes);
    }
}
