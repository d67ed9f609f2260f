//! Prints types and values.

use super::body::BodyPrinter;
use super::names::is_number;
use super::put;
use crate::cursor::is_word;
use varloc_ir::ssa::{Constant, FloatType, Type, TypeId, Types, ValueId};

/// A type as LLVM writes it.
pub(in crate::ll) fn type_name(types: &Types, ty: TypeId) -> String {
    let mut out = String::new();
    write_type(&mut out, types, ty);
    out
}

fn write_type(mut out: &mut String, types: &Types, ty: TypeId) {
    let list = |out: &mut String, elements: &[TypeId]| {
        for (index, &element) in elements.iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
            write_type(out, types, element);
        }
    };
    match types.get(ty) {
        Type::Void => out.push_str("void"),
        Type::Int(bits) => put!(out, "i{bits}"),
        Type::Float(format) => out.push_str(format.name()),
        Type::Other(name) | Type::Struct { name: Some(name), .. } => out.push_str(name),
        Type::Pointer { space, pointee } => {
            match pointee {
                Some(pointee) => write_type(out, types, pointee),
                None => out.push_str("ptr"),
            }
            if space != 0 {
                put!(out, " addrspace({space})");
            }
            out.extend(pointee.map(|_| '*'));
        }
        Type::Vector { element, length, scalable } => {
            put!(out, "<{}{length} x ", if scalable { "vscale x " } else { "" });
            write_type(out, types, element);
            out.push('>');
        }
        Type::Array { element, length } => {
            put!(out, "[{length} x ");
            write_type(out, types, element);
            out.push(']');
        }
        Type::Struct { fields, packed, .. } => {
            let (open, close) = braces(packed, fields.is_empty());
            out.push_str(open);
            list(out, fields);
            out.push_str(close);
        }
        Type::Function { result, parameters, variadic } => {
            write_type(out, types, result);
            out.push_str(" (");
            list(out, parameters);
            out.push_str(if variadic && !parameters.is_empty() { ", " } else { "" });
            out.push_str(if variadic { "...)" } else { ")" });
        }
    }
}

fn braces(packed: bool, empty: bool) -> (&'static str, &'static str) {
    match (packed, empty) {
        (false, false) => ("{ ", " }"),
        (false, true) => ("{", "}"),
        (true, false) => ("<{ ", " }>"),
        (true, true) => ("<{", "}>"),
    }
}

impl BodyPrinter<'_> {
    pub(super) fn ty(&mut self, ty: TypeId) {
        write_type(&mut self.out, self.body.types(), ty);
    }

    pub(super) fn typed_values(&mut self, values: &[ValueId]) {
        for (index, &value) in values.iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            self.ty(self.body.ty(value));
            self.out.push(' ');
            self.value(value);
        }
    }

    pub(super) fn value(&mut self, value: ValueId) {
        let Some(constant) = self.body.as_constant(value) else {
            return self.out.extend(["%", self.names.value(value)]);
        };
        let ty = self.body.types().get(self.body.ty(value));
        match (constant, ty) {
            (Constant::Int(bit), Type::Int(1)) => put!(self.out, "{}", *bit != 0),
            (Constant::Int(bits), _) => match self.body.as_signed(value) {
                Some(signed) => put!(self.out, "{signed}"),
                None => put!(self.out, "{bits}"),
            },
            (Constant::Float(bits), Type::Float(format)) => {
                self.out.push_str(&float(format, *bits))
            }
            (Constant::Null, _) => self.out.push_str("null"),
            (Constant::Undef, _) => self.out.push_str("undef"),
            (Constant::Poison, _) => self.out.push_str(self.context.poison),
            (Constant::Aggregate(elements), Type::Struct { packed, .. }) => {
                self.bracketed(braces(packed, elements.is_empty()), elements);
            }
            (Constant::Aggregate(elements), Type::Array { .. }) => {
                self.bracketed(("[", "]"), elements)
            }
            (Constant::Aggregate(elements), _) => self.bracketed(("<", ">"), elements),
            (&Constant::Splat(lane), Type::Vector { length, scalable: false, .. })
                if self.context.file.dialect.typed_pointers =>
            {
                self.bracketed(("<", ">"), &vec![lane; length as usize]);
            }
            (&Constant::Splat(lane), _) => self.bracketed(("splat (", ")"), &[lane]),
            (Constant::String(text), _) => self.out.extend(["c\"", text.0, "\""]),
            (Constant::Global { name, .. }, _) => {
                let starts_well =
                    is_number(name.0) || !name.0.starts_with(|it: char| it.is_ascii_digit());
                let quote = if starts_well && name.0.bytes().all(is_word) { "" } else { "\"" };
                self.out.extend(["@", quote, name.0, quote]);
            }
            (Constant::Expr(inst), _) => {
                self.opcode(inst);
                self.out.push_str(" (");
                self.typed_operands(inst);
                self.out.push(')');
            }
            (Constant::Other(text), _) => self.out.push_str(text),
            _ => self.out.push_str("zeroinitializer"),
        }
    }

    fn bracketed(&mut self, (open, close): (&str, &str), values: &[ValueId]) {
        self.out.push_str(open);
        self.typed_values(values);
        self.out.push_str(close);
    }
}

fn float(format: FloatType, bits: u128) -> String {
    let double = match format {
        FloatType::Half => return format!("0xH{bits:04X}"),
        FloatType::BFloat => return format!("0xR{bits:04X}"),
        FloatType::X86Fp80 => return format!("0xK{bits:020X}"),
        FloatType::Fp128 => return format!("0xL{:032X}", bits.rotate_left(64)),
        FloatType::PpcFp128 => return format!("0xM{:032X}", bits.rotate_left(64)),
        FloatType::Double => bits as u64,
        // A cast would be free to change a NaN's payload.
        FloatType::Float if f32::from_bits(bits as u32).is_nan() => {
            (bits as u64 >> 31) << 63 | 0x7ff << 52 | (bits as u64 & 0x007f_ffff) << 29
        }
        FloatType::Float => f64::from(f32::from_bits(bits as u32)).to_bits(),
    };
    let short = format!("{:.6e}", f64::from_bits(double));
    let is_exact = short.parse().map(f64::to_bits) == Ok(double);
    match short.split_once('e').filter(|_| is_exact) {
        Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse().unwrap_or(0)),
        None => format!("0x{double:016X}"),
    }
}
