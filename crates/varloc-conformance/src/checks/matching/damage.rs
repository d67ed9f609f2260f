//! Objects with one bit changed in an instruction, a pool, a jump table or a relocation of the code.

use super::{Subject, Verdict};
use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rayon::prelude::*;
use std::fs;
use std::ops::Range;

const CODE_FLIPS: usize = 100;
const RELOCATION_FLIPS: usize = 30;

pub(super) fn judge(subject: &Subject<'_>, scale: usize) -> Result<Vec<(String, Verdict)>> {
    let bytes = fs::read(&subject.compiled.object)?;
    let file = object::File::parse(&*bytes)?;
    let place = |name| file.section_by_name(name)?.file_range();
    let (text, _) = place(".text").context("there is no code")?;
    let mut random = fastrand::Rng::with_seed(1);

    let padding = padding(&subject.listing);
    let functions = file.symbols().filter(|it| it.kind() == SymbolKind::Text);
    let code = functions.flat_map(|it| it.address() & !1..(it.address() & !1) + it.size());
    let code: Vec<_> = code.filter(|at| !padding.iter().any(|it| it.contains(at))).collect();
    let mut flips: Vec<_> = (0..CODE_FLIPS * scale)
        .map(|_| (text + code[random.usize(..code.len())], random.u32(..8)))
        .collect();

    // The low bits of a relocation's type, its symbol and its addend, which leave it well formed.
    let (table, size) = place(".rela.text").or(place(".rel.text")).context("no relocations")?;
    let (entry, fields) = if file.is_64() { (24, &[8, 12, 16][..]) } else { (8, &[4, 5][..]) };
    flips.extend((0..RELOCATION_FLIPS * scale).map(|_| {
        let field = fields[random.usize(..fields.len())];
        (table + entry * random.u64(..size / entry) + field, random.u32(..2))
    }));
    flips.sort_unstable();
    flips.dedup();

    let judge = |&(at, bit): &(u64, u32)| {
        let mut damaged = bytes.clone();
        damaged[at as usize] ^= 1 << bit;
        let object = subject.directory.join(format!("{at:x}-{bit}.o"));
        fs::write(&object, damaged)?;
        let verdict = subject.judge(format!("bit {bit} of byte {at:#x}"), &object)?;
        if verdict.1 != Verdict::Missed {
            fs::remove_file(object)?;
        }
        Ok(verdict)
    };
    flips.par_iter().map(judge).collect()
}

/// The no-ops that align code and data, which are not the MIR's.
fn padding(listing: &[String]) -> Vec<Range<u64>> {
    let rows = listing.iter().filter(|it| !it.contains("R_")).filter_map(|line| {
        let (address, text) = line.trim_start().split_once(':')?;
        let is_padding = text.contains("nop") || text.contains("mov\tr8, r8");
        Some((u64::from_str_radix(address, 16).ok()?, is_padding))
    });
    let rows: Vec<_> = rows.collect();
    rows.windows(2).filter(|pair| pair[0].1).map(|pair| pair[0].0..pair[1].0).collect()
}
