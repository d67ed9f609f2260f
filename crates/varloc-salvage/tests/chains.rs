//! Random chains of deleted instructions, checked against Rust's own arithmetic.

use fastrand::Rng;
use varloc_expr::{Evaluated, Expr, Integer, Op};
use varloc_salvage::Binary::*;
use varloc_salvage::Compare::*;
use varloc_salvage::{
    Binary, Cast, Consumer, DebugUse, Definition, Index, Operand, Options, Unary, salvage,
};

type Use = DebugUse<usize, ()>;

fn mask(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

fn edgy(random: &mut Rng, bits: u32) -> u128 {
    let near = [0, mask(bits), 1 << (bits - 1), 1 << random.u32(..bits), random.u128(..)];
    near[random.usize(..near.len())].wrapping_add(random.u128(..3)).wrapping_sub(1) & mask(bits)
}

/// What an instruction gives; `None` where it has no defined result.
fn run(definition: &Definition<usize>, bits: u32, values: &[Option<u128>]) -> Option<u128> {
    let get = |operand: &Operand<usize>| match *operand {
        Operand::Value { value, .. } => values[value],
        Operand::Constant { value, .. } => Some(value),
        _ => None,
    };
    let both = |a: &Operand<usize>, b| {
        Some((get(a)?, get(b)?, signed(get(a)?, a.bits()), signed(get(b)?, a.bits())))
    };
    let result = match definition {
        Definition::Cast(cast, a) => match (cast, get(a)?, signed(get(a)?, a.bits()), bits) {
            (Cast::Unsigned, a, ..) => a,
            (Cast::Signed, _, a, _) => a as u128,
            (Cast::UnsignedToFloat, a, _, 32) => (a as f32).to_bits().into(),
            (Cast::UnsignedToFloat, a, ..) => (a as f64).to_bits().into(),
            (_, _, a, 32) => (a as f32).to_bits().into(),
            (_, _, a, _) => (a as f64).to_bits().into(),
        },
        Definition::Unary(op, a) => match (op, get(a)?) {
            (Unary::Abs, a) => signed(a, bits).unsigned_abs(),
            (Unary::SwapBytes, a) => a.swap_bytes() >> (128 - bits),
            (Unary::CountOnes, a) => a.count_ones().into(),
            (Unary::LeadingZeros, a) => (a.leading_zeros() - (128 - bits)).into(),
            (_, a) => a.trailing_zeros().min(bits).into(),
        },
        Definition::Binary(op, a, b) => binary(*op, both(a, b)?, bits)?,
        Definition::Compare(op, left, right) => {
            let (a, b, x, y) = both(left, right)?;
            let overflows =
                |sum: Option<i128>| sum.is_none_or(|it| signed(it as u128, left.bits()) != it);
            u128::from(match op {
                Equal => a == b,
                NotEqual => a != b,
                SignedLess => x < y,
                SignedGreaterOrEqual => x >= y,
                UnsignedLessOrEqual => a <= b,
                UnsignedGreater => a > b,
                SignedAddOverflows => overflows(x.checked_add(y)),
                SignedSubOverflows => overflows(x.checked_sub(y)),
                _ => a.checked_add(b).is_none_or(|sum| sum > mask(left.bits())),
            })
        }
        Definition::Select { condition, if_true, if_false } => {
            let (a, b, ..) = both(if_true, if_false)?;
            if get(condition)? == 1 { a } else { b }
        }
        Definition::FunnelShift { high, low, count, left } => {
            let (high, low, ..) = both(high, low)?;
            match ((get(count)? % u128::from(bits)) as u32, left) {
                (0, true) => high,
                (0, false) => low,
                (by, true) => high << by | low >> (bits - by),
                (by, false) => low >> by | high << (bits - by),
            }
        }
        Definition::Address { base, offset, indices } => {
            let Index { value, scale } = &indices[0];
            let scaled = signed(get(value)?, value.bits()).wrapping_mul((*scale).into());
            get(base)?.wrapping_add(scaled as u128).wrapping_add(*offset as u128)
        }
        _ => return None,
    };
    Some(result & mask(bits))
}

fn binary(op: Binary, (a, b, x, y): (u128, u128, i128, i128), bits: u32) -> Option<u128> {
    let count = u32::try_from(b).ok().filter(|&count| count < bits);
    let divisor = Some(y).filter(|&y| y != 0 && (y != -1 || a != 1 << (bits - 1)));
    Some(match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        SignedDiv => (x / divisor?) as u128,
        SignedRem => (x % divisor?) as u128,
        UnsignedDiv => a.checked_div(b)?,
        UnsignedRem => a.checked_rem(b)?,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => a << count?,
        LogicalShiftRight => a >> count?,
        ArithmeticShiftRight => (x >> count?) as u128,
        SignedMin => x.min(y) as u128,
        UnsignedMax => a.max(b),
        _ => return None,
    })
}

/// A program in which value `n` is an argument, or is defined by `definitions[n]` from earlier ones.
struct Program {
    random: Rng,
    widths: Vec<u32>,
    definitions: Vec<Option<Definition<usize>>>,
    choices: &'static [u32],
}

impl Program {
    fn width(&mut self) -> u32 {
        self.choices[self.random.usize(..self.choices.len())]
    }

    fn operand(&mut self, bits: u32, depth: u32) -> Operand<usize> {
        let known: Vec<_> = (0..self.widths.len()).filter(|&at| self.widths[at] == bits).collect();
        match (self.random.u8(..8), self.random.choice(known)) {
            (0, _) => Operand::constant(edgy(&mut self.random, bits), bits),
            (1, _) => Operand::constant(self.random.u32(..bits).into(), bits),
            (2 | 3, Some(value)) => Operand::value(value, bits),
            _ => Operand::value(self.value(bits, depth), bits),
        }
    }

    fn value(&mut self, bits: u32, depth: u32) -> usize {
        let definition = depth.checked_sub(1).map(|depth| self.definition(bits, depth));
        self.widths.push(bits);
        self.definitions.push(definition);
        self.widths.len() - 1
    }

    fn definition(&mut self, bits: u32, depth: u32) -> Definition<usize> {
        let (other, kind, pick) = (self.width(), self.random.u8(..16), self.random.usize(..1000));
        let mut operand = |bits| self.operand(bits, depth);
        match kind {
            0..8 if bits == 1 => {
                let ops = [
                    Equal,
                    NotEqual,
                    SignedLess,
                    SignedGreaterOrEqual,
                    UnsignedLessOrEqual,
                    UnsignedGreater,
                    SignedAddOverflows,
                    SignedSubOverflows,
                    UnsignedAddOverflows,
                ];
                Definition::Compare(ops[pick % ops.len()], operand(other), operand(other))
            }
            0 if matches!(bits, 32 | 64) && other <= 64 => Definition::Cast(
                [Cast::SignedToFloat, Cast::UnsignedToFloat][pick % 2],
                operand(other),
            ),
            0..4 => Definition::Cast([Cast::Signed, Cast::Unsigned][pick % 2], operand(other)),
            4 => Definition::Select {
                condition: operand(1),
                if_true: operand(bits),
                if_false: operand(bits),
            },
            5 => Definition::FunnelShift {
                high: operand(bits),
                low: operand(bits),
                count: operand(bits),
                left: pick < 500,
            },
            6 if bits.is_multiple_of(8) => {
                let ops = [
                    Unary::Abs,
                    Unary::SwapBytes,
                    Unary::CountOnes,
                    Unary::LeadingZeros,
                    Unary::TrailingZeros,
                ];
                Definition::Unary(ops[pick % ops.len()], operand(bits))
            }
            7 => Definition::Address {
                base: operand(bits),
                offset: pick as i64 - 500,
                indices: vec![Index { value: operand(other), scale: 12 }],
            },
            _ => {
                let ops = [
                    Add,
                    Sub,
                    Mul,
                    SignedDiv,
                    UnsignedDiv,
                    SignedRem,
                    UnsignedRem,
                    And,
                    Or,
                    Xor,
                    ShiftLeft,
                    LogicalShiftRight,
                    ArithmeticShiftRight,
                    SignedMin,
                    UnsignedMax,
                ];
                Definition::Binary(ops[pick % ops.len()], operand(bits), operand(bits))
            }
        }
    }
}

/// Checks a use, read literally and as repaired. False if the debugger would show nothing.
fn check(debug_use: &Use, values: &[Option<u128>], truth: u128, options: &Options) -> bool {
    let operands = debug_use.operands.iter().map(|operand| match *operand {
        Operand::Value { value, bits, .. } => Integer::new(values[value].unwrap(), bits),
        Operand::Constant { value, bits } => Integer::new(value, bits),
        _ => unreachable!(),
    });
    let operands: Vec<_> = operands.collect();
    let widths: Vec<_> = operands.iter().map(|operand| Some(operand.bits())).collect();
    let whole = debug_use.variable_bits.unwrap();
    let (offset, bits) = debug_use.expr.fragment().map_or((0, whole), |it| (it.offset, it.bits));
    let low = if options.big_endian { whole - offset - bits } else { offset };
    let repaired = debug_use.expr.repair(&widths, options.address_bits).unwrap();
    [&debug_use.expr, &repaired].into_iter().all(|expr| {
        let Ok(Evaluated::Value(shown)) =
            expr.evaluate(&operands, options.address_bits, |_, _| None)
        else {
            return false;
        };
        assert_eq!(
            shown.to_width(bits as u32),
            truth >> low & mask(bits as u32),
            "{expr} on {operands:?}"
        );
        true
    })
}

/// llc cuts a wide operand in two, and gives each half the whole expression unless that has a sum.
fn llc_drops_on_32_bits(debug_use: &Use) -> bool {
    use varloc_expr::BinaryOp::{Minus, Plus};
    let ops = debug_use.expr.ops();
    let is_split = |it: &Operand<usize>| matches!(it, Operand::Value { bits: 33.., .. });
    let splits = debug_use.operands.iter().any(is_split) && !ops.is_empty();
    let has_sum = ops.iter().any(|op| matches!(op, Op::PlusUconst(_) | Op::Binary(Plus | Minus)));
    assert!(!splits || has_sum, "llc would cut {}", debug_use.expr);
    splits
}

/// The share of defined values that are shown, all of them rightly.
fn shown_share(choices: &'static [u32], options: &Options) -> f64 {
    let (mut shown, mut defined) = (0, 0);
    for seed in 0..1200 {
        let mut program =
            Program { random: Rng::with_seed(seed), widths: vec![], definitions: vec![], choices };
        let bits = program.width();
        let root = program.value(bits, 1 + seed as u32 % 3);
        let size = Some(bits.next_multiple_of(8).into());
        let mut uses = vec![DebugUse::new((), Expr::default(), [Operand::value(root, bits)], size)];
        for (value, definition) in program.definitions.iter().enumerate().rev() {
            definition
                .iter()
                .for_each(|definition| salvage(&value, definition, &mut uses, options));
        }
        for _ in 0..6 {
            let mut values = Vec::new();
            for (definition, &bits) in program.definitions.iter().zip(&program.widths) {
                let argument = Some(edgy(&mut program.random, bits));
                values.push(definition.as_ref().map_or(argument, |it| run(it, bits, &values)));
            }
            let Some(truth) = values[root] else { continue };
            println!("seed {seed}");
            defined += 1;
            shown += usize::from(
                uses.iter().all(|it| !it.is_unavailable() && check(it, &values, truth, options)),
            );
            if options.any_address_size {
                for part in
                    uses.iter().filter(|it| !it.is_unavailable() && !llc_drops_on_32_bits(it))
                {
                    assert!(check(part, &values, truth, &Options::new(32)), "{}", part.expr);
                }
            }
        }
    }
    shown as f64 / f64::from(defined)
}

#[test]
fn values_up_to_an_address_are_exact() {
    assert!(shown_share(&[1, 5, 8, 16, 32, 64], &Options::new(64)) > 0.98);
    let mut old = Options::new(32);
    old.dwarf_version = 4;
    assert!(shown_share(&[1, 5, 8, 16, 32], &old) > 0.98);
}

#[test]
fn wider_values_are_exact() {
    let mut options = Options::new(32);
    options.big_endian = true;
    assert!(shown_share(&[1, 8, 32, 40, 64], &options) > 0.8);
    assert!(shown_share(&[1, 32, 64, 128], &Options::new(64)) > 0.8);
    options.consumer = Consumer::Exact;
    assert!(shown_share(&[1, 8, 32, 64, 128], &options) > 0.9);
}

#[test]
fn values_for_an_unknown_machine_are_exact_with_either_address_size() {
    let mut options = Options::new(64);
    options.any_address_size = true;
    for (widths, least) in [(&[1, 5, 8, 16, 32][..], 0.98), (&[64], 0.9), (&[1, 8, 32, 64], 0.7)] {
        let share = shown_share(widths, &options);
        assert!(share > least, "{share} at {widths:?}");
    }
}

fn salvaged(steps: impl Iterator<Item = Definition<usize>>, bits: u32) -> Use {
    let mut uses =
        vec![DebugUse::new((), Expr::default(), [Operand::value(0, bits)], Some(bits.into()))];
    steps
        .enumerate()
        .for_each(|(value, step)| salvage(&value, &step, &mut uses, &Options::new(64)));
    uses.remove(0)
}

#[test]
fn a_chain_of_sums_stays_one_sum() {
    let step =
        |n: usize| Definition::Binary(Add, Operand::value(n + 1, 32), Operand::constant(3, 32));
    assert_eq!(
        salvaged((0..1000).map(step), 32).expr.ops(),
        [Op::PlusUconst(3000), Op::StackValue]
    );
}

#[test]
fn a_value_that_is_used_twice_is_computed_once() {
    // Fifty rounds of `x ^= x >> 7`.
    let step = |n: usize| match n % 2 {
        0 => Definition::Binary(Xor, Operand::value(n + 2, 64), Operand::value(n + 1, 64)),
        _ => Definition::Binary(
            LogicalShiftRight,
            Operand::value(n + 1, 64),
            Operand::constant(7, 64),
        ),
    };
    let debug_use = salvaged((0..100).map(step), 64);
    assert!(!debug_use.is_unavailable() && debug_use.expr.ops().len() <= 251, "{}", debug_use.expr);
}

#[test]
fn forty_operands_survive() {
    let step =
        |n: usize| Definition::Binary(Add, Operand::value(n + 1, 64), Operand::value(n + 1000, 64));
    assert_eq!(salvaged((0..39).map(step), 64).operands.len(), 40);
    assert!(salvaged((0..70).map(step), 64).is_unavailable());
}

#[test]
fn what_cannot_be_described_ends_the_location() {
    assert!(salvaged([Definition::Opaque].into_iter(), 32).is_unavailable());
}
