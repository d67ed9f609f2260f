//! Recovers the locations of the source's variables from a PTX file.
//!
//! The IR does not say which register llc gave a value, or which stack objects it merged. llc's own
//! DWARF does, so `stated` reads that. `follow` then checks those locations against the code, and
//! adds the values that llc left only in comments.

mod assemble;
mod expression;
mod follow;
mod stated;

use crate::ptx::{Module, Point};
use expression::{Base, Piece, Place};
use rustc_hash::FxHashMap;
use std::ops::Range;
use varloc_core::{Location, LocationRange, Operand, Reg, RegisterFile, Source};
use varloc_expr::Expr;

/// The variables of a file. The frame base of their locations is the start of the depot.
#[derive(Debug)]
#[non_exhaustive]
pub struct Variables {
    /// Those of each of the module's functions.
    pub functions: Vec<Vec<Variable>>,
    /// The registers that locations name. The DWARF number of each indexes `register_numbers`.
    pub registers: RegisterFile,
    /// The real DWARF numbers, which encode a register's name in ASCII and need over 16 bits.
    pub register_numbers: Vec<u64>,
}

/// One copy of a local variable or parameter.
#[derive(Debug)]
#[non_exhaustive]
pub struct Variable {
    /// Which it is.
    pub identity: Identity,
    /// From the first to the last instruction of its scope.
    pub scope: Range<u64>,
    /// The locations that llc states, cut to where the code confirms them.
    pub ranges: Vec<LocationRange>,
    /// Where it is a register plus a constant. Comments give these by name alone, so they hold
    /// only if no other variable of the function has that name.
    pub computed: Vec<LocationRange>,
}

/// What distinguishes a variable from the others of its function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    /// Its name.
    pub name: String,
    /// The line of its declaration.
    pub line: u32,
    /// The calls that this copy was inlined through, innermost first.
    pub calls: Vec<Point>,
}

/// The file's own DWARF is damaged.
#[derive(Debug, thiserror::Error)]
#[error("its debug sections cannot be read: {0}")]
pub struct DwarfError(gimli::Error);

impl Variables {
    /// No variables, for each function of a module.
    pub fn none(module: &Module<'_>) -> Variables {
        Variables {
            functions: module.functions.iter().map(|_| Vec::new()).collect(),
            registers: RegisterFile::new(64),
            register_numbers: Vec::new(),
        }
    }

    /// Reads a module's debug sections and comments.
    ///
    /// # Errors
    ///
    /// If the sections are not DWARF.
    pub fn read(module: &Module<'_>) -> Result<Variables, DwarfError> {
        let mut out = Variables::none(module);
        let mut known = FxHashMap::default();
        let stated = stated::read(module).map_err(DwarfError)?;
        for (index, (function, stated)) in module.functions.iter().zip(&stated).enumerate() {
            let follower = follow::Follower::new(function, stated);
            for variable in stated {
                let mut locate = |runs: Vec<(Range<usize>, Piece)>| {
                    let located = runs.into_iter().filter_map(|(code, piece)| {
                        let location = location(&piece, module.address_bits, |name| {
                            let bits = follower.register_bits(name)?;
                            let reg = known.entry((name.to_owned(), bits));
                            Some(((*reg.or_insert_with(|| out.add_register(name, bits)))?, bits))
                        })?;
                        let (start, end) = (code.start as u64, code.end as u64);
                        Some(LocationRange { start, end, location })
                    });
                    located.collect()
                };
                let variable = Variable {
                    identity: variable.identity.clone(),
                    scope: variable.scope.start as u64..variable.scope.end as u64,
                    ranges: locate(follower.confirmed(variable)),
                    computed: locate(follower.computed(variable)),
                };
                out.functions[index].push(variable);
            }
        }
        Ok(out)
    }

    fn add_register(&mut self, name: &str, bits: u32) -> Option<Reg> {
        let index = self.register_numbers.len().try_into().ok()?;
        self.register_numbers.push(name.bytes().fold(0, |all, byte| all << 8 | u64::from(byte)));
        Some(self.registers.add(name, bits, Some(index)))
    }
}

fn location(
    piece: &Piece,
    address_bits: u32,
    mut register: impl FnMut(&str) -> Option<(Reg, u32)>,
) -> Option<Location> {
    let mut read =
        |name| register(name).map(|(reg, bits)| Operand::new(Source::Register(reg), bits));
    let operand = match &piece.place {
        Place::Register { name, addend } => read(name)?.plus(*addend),
        Place::Memory { base: Base::Register(name), offset } => read(name)?.plus(*offset),
        Place::Memory { base: Base::Depot, offset } => {
            Operand::new(Source::FrameBase, address_bits).plus(*offset)
        }
        Place::Constant(value) => Operand::new(Source::Constant(*value), 64),
    };
    let mut location = Location::of(operand);
    if matches!(piece.place, Place::Memory { .. }) {
        location.expr = Expr::default().indirect();
    }
    location.expr = location.expr.with_fragment(piece.fragment);
    Some(location)
}
