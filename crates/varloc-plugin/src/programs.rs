//! Rewrites a DWARF stack program in the operations that LLVM's writer takes.
//!
//! The writer has no `pick` and no `drop`. It starts every program with one operand, and that is
//! the only place for an entry value. Any other operation would stop the compiler.

use smallvec::SmallVec;
use varloc_dwarf::gimli::{self as dw, DwOp};
use varloc_expr::DwarfOp;

/// The most operations that a program may have once nothing in it is shared.
const MAX_OPS: usize = 256;

const LLVM_ENTRY_VALUE: u64 = 0x1003;

/// The elements of a `DIExpression`.
pub(crate) type Elements = SmallVec<[u64; 8]>;

/// What the writer pushes before it writes the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum First {
    /// The register with this DWARF number.
    Register(u16),
    Constant(u64),
}

/// A frame base: what a register holds, plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameBase {
    pub(crate) register: u16,
    pub(crate) addend: i64,
}

pub(crate) fn translate(program: &[DwarfOp], base: Option<FrameBase>) -> Option<(First, Elements)> {
    let moves_entries = |op: &DwarfOp| inputs(*op).is_none();
    let unshared = program.iter().any(moves_entries).then(|| unshare(program));
    let program = unshared.as_ref().map_or(Some(program), Option::as_deref)?;

    let mut elements = Elements::new();
    let on_entry = program.iter().position(|op| matches!(op, DwarfOp::EntryValue(_)));
    let (before, rest) = program.split_at(on_entry.unwrap_or(0));
    let (&first, after) = rest.split_first()?;
    let first = match without_base(first, base)? {
        DwarfOp::EntryValue(number) => {
            elements.extend([LLVM_ENTRY_VALUE, 1]);
            First::Register(number)
        }
        DwarfOp::BaseRegister(number, offset) => {
            match offset {
                0 => {}
                1.. => elements.extend([code(dw::DW_OP_plus_uconst), offset.unsigned_abs()]),
                _ => elements.extend([
                    code(dw::DW_OP_constu),
                    offset.unsigned_abs(),
                    code(dw::DW_OP_minus),
                ]),
            }
            First::Register(number)
        }
        DwarfOp::Constu(value) => First::Constant(value),
        DwarfOp::Consts(value) => {
            // The writer would choose the constant's sign by the variable's type.
            elements.extend([code(dw::DW_OP_consts), value.cast_unsigned(), code(dw::DW_OP_plus)]);
            First::Constant(0)
        }
        _ => return None,
    };
    let mut depth = 0usize;
    for &op in before {
        depth = depth.checked_sub(inputs(op)?)? + 1;
        write(without_base(op, base)?, &mut elements)?;
    }
    // The entry value has waited under what came before it.
    match depth {
        0 => {}
        1 => elements.push(code(dw::DW_OP_swap)),
        2 => elements.extend([code(dw::DW_OP_rot); 2]),
        _ => return None,
    }
    after.iter().try_for_each(|&op| write(without_base(op, base)?, &mut elements))?;
    Some((first, elements))
}

pub(crate) fn code(op: DwOp) -> u64 {
    op.0.into()
}

pub(crate) fn without_base(op: DwarfOp, base: Option<FrameBase>) -> Option<DwarfOp> {
    let DwarfOp::FrameBase(offset) = op else { return Some(op) };
    base.map(|it| DwarfOp::BaseRegister(it.register, it.addend.wrapping_add(offset)))
}

/// How many entries an operation replaces by its result. `None` if it is not one that the writer
/// takes and that has one result.
fn inputs(op: DwarfOp) -> Option<usize> {
    match op {
        DwarfOp::Constu(_)
        | DwarfOp::Consts(_)
        | DwarfOp::BaseRegister(..)
        | DwarfOp::FrameBase(_)
        | DwarfOp::EntryValue(_) => Some(0),
        DwarfOp::PlusUconst(_) | DwarfOp::DerefSize(_) => Some(1),
        DwarfOp::Simple(code) => match DwOp(code) {
            dw::DW_OP_deref | dw::DW_OP_not | dw::DW_OP_neg | dw::DW_OP_abs => Some(1),
            dw::DW_OP_plus | dw::DW_OP_minus | dw::DW_OP_mul | dw::DW_OP_div | dw::DW_OP_mod => {
                Some(2)
            }
            dw::DW_OP_and | dw::DW_OP_or | dw::DW_OP_xor => Some(2),
            dw::DW_OP_shl | dw::DW_OP_shr | dw::DW_OP_shra => Some(2),
            dw::DW_OP_eq | dw::DW_OP_ne => Some(2),
            dw::DW_OP_lt | dw::DW_OP_le | dw::DW_OP_gt | dw::DW_OP_ge => Some(2),
            _ => None,
        },
        _ => None,
    }
}

/// The same computation with each shared value computed anew where it is used.
fn unshare(program: &[DwarfOp]) -> Option<Vec<DwarfOp>> {
    // For each entry of the stack, the operations that compute it.
    let mut stack: Vec<Vec<DwarfOp>> = Vec::new();
    for &op in program {
        let below = |count: usize| stack.len().checked_sub(count);
        match op {
            DwarfOp::Pick(depth) => stack.push(stack[below(usize::from(depth) + 1)?].clone()),
            DwarfOp::Simple(code) if DwOp(code) == dw::DW_OP_drop => _ = stack.pop()?,
            DwarfOp::Simple(code) if DwOp(code) == dw::DW_OP_swap => {
                let first = below(2)?;
                stack.swap(first, first + 1);
            }
            _ => {
                let ops: Vec<_> =
                    stack.drain(below(inputs(op)?)?..).flatten().chain([op]).collect();
                stack.push(Some(ops).filter(|ops| ops.len() <= MAX_OPS)?);
            }
        }
    }
    stack.pop()
}

fn write(op: DwarfOp, elements: &mut Elements) -> Option<()> {
    match op {
        DwarfOp::Simple(code) => elements.push(code.into()),
        DwarfOp::Constu(value) => elements.extend([code(dw::DW_OP_constu), value]),
        DwarfOp::Consts(value) => elements.extend([code(dw::DW_OP_consts), value.cast_unsigned()]),
        DwarfOp::PlusUconst(value) => elements.extend([code(dw::DW_OP_plus_uconst), value]),
        DwarfOp::DerefSize(bytes) => elements.extend([code(dw::DW_OP_deref_size), bytes.into()]),
        DwarfOp::BaseRegister(number @ ..32, offset) => {
            elements.extend([code(dw::DW_OP_breg0) + u64::from(number), offset.cast_unsigned()]);
        }
        DwarfOp::BaseRegister(number, offset) => {
            elements.extend([code(dw::DW_OP_bregx), number.into(), offset.cast_unsigned()]);
        }
        _ => return None,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: FrameBase = FrameBase { register: 7, addend: 24 };
    const BINARY: [DwOp; 4] = [dw::DW_OP_plus, dw::DW_OP_minus, dw::DW_OP_mul, dw::DW_OP_xor];

    fn register(number: u64, is_on_entry: bool) -> u64 {
        (number * 2 + u64::from(is_on_entry) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn apply(op: DwOp, stack: &mut Vec<u64>) {
        let (b, count) = (stack.pop().unwrap(), stack.len());
        match op {
            dw::DW_OP_drop => {}
            dw::DW_OP_swap => stack.insert(count - 1, b),
            dw::DW_OP_rot => stack.insert(count - 2, b),
            dw::DW_OP_plus => stack[count - 1] = stack[count - 1].wrapping_add(b),
            dw::DW_OP_minus => stack[count - 1] = stack[count - 1].wrapping_sub(b),
            dw::DW_OP_mul => stack[count - 1] = stack[count - 1].wrapping_mul(b),
            dw::DW_OP_xor => stack[count - 1] ^= b,
            _ => panic!("{op}"),
        }
    }

    fn run_program(program: &[DwarfOp]) -> u64 {
        let mut stack = Vec::new();
        for &op in program {
            match without_base(op, Some(BASE)).unwrap() {
                DwarfOp::Constu(value) => stack.push(value),
                DwarfOp::Consts(value) => stack.push(value as u64),
                DwarfOp::EntryValue(it) => stack.push(register(it.into(), true)),
                DwarfOp::BaseRegister(it, by) => {
                    stack.push(register(it.into(), false).wrapping_add_signed(by));
                }
                DwarfOp::Pick(depth) => stack.push(stack[stack.len() - 1 - usize::from(depth)]),
                DwarfOp::Simple(op) => apply(DwOp(op), &mut stack),
                other => panic!("{other:?}"),
            }
        }
        stack.pop().unwrap()
    }

    fn run_elements(first: First, elements: &[u64]) -> u64 {
        let rest = elements.strip_prefix(&[LLVM_ENTRY_VALUE, 1]);
        let mut stack = vec![match first {
            First::Register(it) => register(it.into(), rest.is_some()),
            First::Constant(value) => value,
        }];
        let mut elements = rest.unwrap_or(elements).iter().copied();
        while let Some(op) = elements.next() {
            let mut next = || elements.next().unwrap();
            match DwOp(op.try_into().unwrap()) {
                dw::DW_OP_constu | dw::DW_OP_consts => stack.push(next()),
                dw::DW_OP_bregx => stack.push(register(next(), false).wrapping_add(next())),
                DwOp(0x70..0x90) => stack.push(register(op - 0x70, false).wrapping_add(next())),
                dw::DW_OP_plus_uconst => {
                    stack.push(next());
                    apply(dw::DW_OP_plus, &mut stack);
                }
                dw::DW_OP_drop => panic!("the writer has no `drop`"),
                op => apply(op, &mut stack),
            }
        }
        stack.pop().unwrap()
    }

    #[test]
    fn a_translation_computes_what_its_program_does() {
        let (mut random, mut translated) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..5000 {
            let (mut program, mut depth, length) = (Vec::new(), 0u8, random.usize(1..10));
            while program.len() < length || depth > 1 {
                let grows = depth < 2 || program.len() < length && random.bool();
                program.push(match (grows, random.u8(..8)) {
                    (true, 0) => DwarfOp::EntryValue(random.u16(..8)),
                    (true, 1) => DwarfOp::FrameBase(random.i64(-50..50)),
                    (true, 2) => DwarfOp::Consts(random.i64(..)),
                    (true, 3) if depth > 0 => DwarfOp::Pick(random.u8(..depth)),
                    (true, 4) => DwarfOp::Constu(random.u64(..)),
                    (true, _) => DwarfOp::BaseRegister(random.u16(..40), random.i64(-9..9)),
                    (false, 0) => DwarfOp::Simple(dw::DW_OP_drop.0),
                    (false, which) => DwarfOp::Simple(BINARY[usize::from(which % 4)].0),
                });
                depth = if grows { depth + 1 } else { depth - 1 };
            }
            if let Some((first, elements)) = translate(&program, Some(BASE)) {
                assert_eq!(run_elements(first, &elements), run_program(&program), "{program:?}");
                translated += 1;
            }
        }
        assert!(translated > 4000, "{translated}");
    }
}
