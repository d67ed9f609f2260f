//! Assembles a file's debug sections into bytes for gimli to read. An address becomes the number of
//! its symbol.

use crate::ptx::{Datum, Module};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// What an address stands for.
pub(super) enum Symbol {
    /// A label. One inside braces is somewhere in the instruction that `at` spans.
    Code {
        function: usize,
        at: Range<usize>,
    },
    Depot,
}

#[derive(Default)]
pub(super) struct Assembled<'a> {
    sections: FxHashMap<&'a str, Vec<u8>>,
    symbols: Vec<Symbol>,
}

/// The first symbol's address. Those below stand for none, and 0 ends lists.
const FIRST_ADDRESS: u64 = 2;
const UNKNOWN: u64 = 1;

impl<'a> Assembled<'a> {
    pub(super) fn new(module: &Module<'a>) -> Self {
        let mut out = Assembled::default();
        let mut values = FxHashMap::default();
        let mut define = |name, symbol| {
            values.insert(name, FIRST_ADDRESS + out.symbols.len() as u64);
            out.symbols.push(symbol);
        };
        for (function, code) in module.functions.iter().enumerate() {
            for label in &code.labels {
                let at = label.at - usize::from(label.is_nested)..label.at;
                define(label.name, Symbol::Code { function, at });
            }
            code.depot.iter().for_each(|depot| define(depot.name, Symbol::Depot));
        }
        // A section may come in several parts.
        let mut sizes = FxHashMap::<&str, u64>::default();
        for section in &module.debug_sections {
            let end = sizes.entry(section.name).or_default();
            for datum in &section.data {
                match *datum {
                    Datum::Label(name) => drop(values.insert(name, *end)),
                    Datum::Field { size, .. } => *end += size as u64,
                }
            }
        }
        for section in &module.debug_sections {
            let bytes = out.sections.entry(section.name).or_default();
            for datum in &section.data {
                let Datum::Field { size, symbol, addend } = *datum else { continue };
                let value = match symbol {
                    None => addend,
                    Some(name) if name.starts_with(".debug_") => addend,
                    Some(name) => *values.get(name).filter(|_| addend == 0).unwrap_or(&UNKNOWN),
                };
                bytes.extend(&value.to_le_bytes()[..size]);
            }
        }
        out
    }

    pub(super) fn section(&self, name: &str) -> &[u8] {
        self.sections.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn symbol(&self, address: u64) -> Option<&Symbol> {
        self.symbols.get(usize::try_from(address.checked_sub(FIRST_ADDRESS)?).ok()?)
    }

    /// The function that two labels are in, and the instructions that lie wholly between them.
    pub(super) fn code(&self, start: u64, end: u64) -> Option<(usize, Range<usize>)> {
        match (self.symbol(start)?, self.symbol(end)?) {
            (Symbol::Code { function, at: start }, Symbol::Code { function: other, at: end }) => {
                (function == other).then_some((*function, start.end..end.start))
            }
            _ => None,
        }
    }
}
