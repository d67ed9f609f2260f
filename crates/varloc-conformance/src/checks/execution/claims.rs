//! Reads and evaluates a program's DWARF with gimli. A [`Claim`] is the location or constant that
//! it gives a variable.

use super::names::Name;
use super::remote::Remote;
use crate::harness::machine::Machine;
use anyhow::{Context, Result, bail};
use gimli::{AttributeValue, EvaluationResult, Location, Operation, Value, ValueType};
use object::{Object, ObjectSection, ObjectSymbol};
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

pub(crate) type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
type Unit<'u, 'a> = gimli::UnitRef<'u, Reader<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;
type Expression<'a> = gimli::Expression<Reader<'a>>;

pub(crate) struct Claims<'a> {
    /// By the stem of the source file, and the symbol.
    pub(crate) functions: HashMap<(String, String), FunctionClaims<'a>>,
    /// The addresses of `longjmp` and its kin.
    pub(super) long_jumps: Vec<u64>,
}

pub(crate) struct FunctionClaims<'a> {
    pub(crate) code: Range<u64>,
    pub(crate) variables: Vec<VariableClaims<'a>>,
    /// The argument registers, and how to compute what they held.
    pub(super) calls: HashMap<CallSite, Vec<(u16, Expression<'a>)>>,
    frame_base: Vec<(Range<u64>, Claim<'a>)>,
    pub(crate) encoding: gimli::Encoding,
    base_types: HashMap<gimli::UnitOffset, ValueType>,
    /// The table that `DW_OP_addrx` indexes, and where the unit's part of it starts.
    addresses: (gimli::DebugAddr<Reader<'a>>, gimli::DebugAddrBase),
}

/// How the DWARF names a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum CallSite {
    ReturningTo(u64),
    /// LLVM's way for a tail call.
    At(u64),
}

pub(crate) struct VariableClaims<'a> {
    pub(crate) name: Name,
    /// Whether it is a global that is declared in the function.
    pub(crate) is_static: bool,
    pub(crate) scope: Vec<Range<u64>>,
    pub(crate) claims: Vec<(Range<u64>, Claim<'a>)>,
}

pub(crate) enum Claim<'a> {
    Location(Expression<'a>),
    Constant(Vec<u8>),
}

/// An activation as a debugger sees it.
pub(super) struct View<'r> {
    pub(super) remote: &'r mut Remote,
    pub(super) pc: u64,
    pub(super) entry_registers: &'r HashMap<u16, u64>,
    pub(super) entry_stack_pointer: u64,
    /// Whether it is a caller's frame, whose scratch registers cannot be recovered.
    pub(super) is_caller: bool,
    /// The bytes by which a call has since moved the stack pointer.
    pub(super) pushed: u64,
}

/// A variable's bytes, where they are shown.
pub(super) type Shown = Vec<Option<u8>>;

pub(crate) fn read(image: &[u8]) -> Result<Claims<'_>> {
    let file = object::File::parse(image)?;
    let dwarf = gimli::Dwarf::load(|id| {
        let data = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
        data.map(|data| Reader::new(data, gimli::LittleEndian))
    })?;
    let thumb_bit = u64::from(file.architecture() == object::Architecture::Arm);
    let mut symbols = HashMap::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == object::SymbolKind::Text) {
        symbols.insert(symbol.address() & !thumb_bit, symbol.name()?);
    }
    let leaves = |name: &str| name.ends_with("longjmp") || name == "_Unwind_RaiseException";
    let long_jumps = symbols.iter().filter(|it| leaves(it.1)).map(|it| *it.0).collect();
    let mut claims = Claims { functions: HashMap::new(), long_jumps };
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let path = unit.name.context("a unit has no name")?.to_string()?;
        // rustc puts the name of a part of the crate after the path.
        let path = path.split("/@/").next().unwrap_or(path);
        let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
        for function in functions(unit.unit_ref(&dwarf))? {
            // The linker puts the copies that it drops at address 0.
            if function.code.start == 0 {
                continue;
            }
            let symbol = symbols.get(&function.code.start).context("a function has no symbol")?;
            claims.functions.insert((stem.to_string(), symbol.to_string()), function);
        }
    }
    Ok(claims)
}

/// What the entries under one inherit from it.
#[derive(Clone, Default)]
struct Nesting {
    scope: Vec<Range<u64>>,
    calls: Vec<(u64, u64)>,
    call_site: Option<CallSite>,
    /// How many parameters have been seen directly under it.
    parameters: u64,
}

fn functions<'a>(unit: Unit<'_, 'a>) -> Result<Vec<FunctionClaims<'a>>> {
    let mut functions = Vec::<FunctionClaims>::new();
    let mut base_types = HashMap::new();
    let (mut outer, mut positions) = (Vec::<Nesting>::new(), HashMap::new());
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        outer.truncate(entry.depth() as usize);
        let mut nesting = outer.last().filter(|_| entry.depth() > 1).cloned().unwrap_or_default();
        nesting.parameters = 0;
        if let (gimli::DW_TAG_formal_parameter, Some(parent)) = (entry.tag(), outer.last_mut()) {
            parent.parameters += 1;
            positions.insert(entry.offset(), parent.parameters);
        }
        let number = |name| entry.attr_value(name).and_then(|it| it.udata_value()).unwrap_or(0);
        match (entry.tag(), functions.last_mut().filter(|_| !nesting.scope.is_empty())) {
            (gimli::DW_TAG_base_type, _) => {
                base_types.extend(ValueType::from_entry(entry)?.map(|ty| (entry.offset(), ty)));
            }
            (gimli::DW_TAG_subprogram, _) => {
                nesting.scope = ranges(unit, entry)?;
                if let Some(code) = nesting.scope.first() {
                    functions.push(FunctionClaims {
                        code: code.clone(),
                        variables: Vec::new(),
                        calls: HashMap::new(),
                        frame_base: locations(unit, entry, gimli::DW_AT_frame_base)?,
                        encoding: unit.encoding(),
                        base_types: base_types.clone(),
                        addresses: (unit.dwarf.debug_addr, unit.addr_base),
                    });
                }
            }
            (gimli::DW_TAG_lexical_block, _) => nesting.scope = ranges(unit, entry)?,
            (gimli::DW_TAG_inlined_subroutine, _) => {
                nesting.scope = ranges(unit, entry)?;
                nesting
                    .calls
                    .push((number(gimli::DW_AT_call_line), number(gimli::DW_AT_call_column)));
            }
            (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter, Some(function)) => {
                function.variables.push(variable(unit, entry, &nesting, &positions)?);
            }
            (gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site, _) => {
                let names = [gimli::DW_AT_call_return_pc, gimli::DW_AT_low_pc];
                if let Some(at) = names.into_iter().find_map(|name| entry.attr_value(name)) {
                    nesting.call_site = unit.attr_address(at)?.map(CallSite::ReturningTo);
                } else if let Some(at) = entry.attr_value(gimli::DW_AT_call_pc) {
                    nesting.call_site = unit.attr_address(at)?.map(CallSite::At);
                }
            }
            (
                gimli::DW_TAG_call_site_parameter | gimli::DW_TAG_GNU_call_site_parameter,
                Some(function),
            ) => {
                let at = nesting.call_site.context("a call has no address")?;
                let argument = argument(unit, entry).context("a call's argument is malformed")?;
                function.calls.entry(at).or_default().push(argument);
            }
            _ => {}
        }
        outer.push(nesting);
    }
    Ok(functions)
}

fn ranges<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> Result<Vec<Range<u64>>> {
    let (mut ranges, mut all) = (unit.die_ranges(entry)?, Vec::new());
    while let Some(range) = ranges.next()? {
        all.push(range.begin..range.end);
    }
    Ok(all)
}

fn variable<'a>(
    unit: Unit<'_, 'a>,
    entry: &Entry<'a>,
    at: &Nesting,
    positions: &HashMap<gimli::UnitOffset, u64>,
) -> Result<VariableClaims<'a>> {
    let origin = match entry.attr_value(gimli::DW_AT_abstract_origin) {
        Some(AttributeValue::UnitRef(offset)) => unit.entry(offset)?,
        _ => entry.clone(),
    };
    let name =
        origin.attr_value(gimli::DW_AT_name).map(|name| unit.attr_string(name)).transpose()?;
    let name = Name {
        name: Name::spell(
            name.map(|it| it.to_string_lossy()),
            positions.get(&origin.offset()).copied(),
        ),
        line: origin
            .attr_value(gimli::DW_AT_decl_line)
            .and_then(|it| it.udata_value())
            .unwrap_or(0),
        calls: at.calls.clone(),
    };
    let mut claims = locations(unit, entry, gimli::DW_AT_location)?;
    claims.extend(locations(unit, entry, gimli::DW_AT_const_value)?);
    let is_static = match entry.attr_value(gimli::DW_AT_location).and_then(|it| it.exprloc_value())
    {
        Some(expression) => {
            let first = expression.operations(unit.encoding()).next()?;
            let is_address =
                matches!(first, Some(Operation::Address { .. } | Operation::AddressIndex { .. }));
            is_address && !expression.0.ends_with(&[gimli::DW_OP_stack_value.0])
        }
        None => false,
    };
    Ok(VariableClaims { name, is_static, scope: at.scope.clone(), claims })
}

fn locations<'a>(
    unit: Unit<'_, 'a>,
    entry: &Entry<'a>,
    name: gimli::DwAt,
) -> Result<Vec<(Range<u64>, Claim<'a>)>> {
    let claim = match entry.attr_value(name) {
        None => return Ok(Vec::new()),
        Some(AttributeValue::Exprloc(expression)) => Claim::Location(expression),
        Some(AttributeValue::Sdata(value)) => Claim::Constant(value.to_le_bytes().into()),
        Some(AttributeValue::Udata(value)) => Claim::Constant(value.to_le_bytes().into()),
        Some(AttributeValue::Block(bytes)) => Claim::Constant(bytes.to_vec()),
        Some(value) => {
            let mut list = unit.attr_locations(value)?.context("a location has an unknown form")?;
            let mut all = Vec::new();
            while let Some(gimli::LocationListEntry { range, data }) = list.next()? {
                all.push((range.begin..range.end, Claim::Location(data)));
            }
            return Ok(all);
        }
    };
    Ok(vec![(0..u64::MAX, claim)])
}

fn argument<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> Option<(u16, Expression<'a>)> {
    let location = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
    let names = [gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value];
    let value = names.into_iter().find_map(|name| entry.attr_value(name))?.exprloc_value()?;
    Some((register_of(location, unit.encoding())?, value))
}

fn register_of(expression: Expression, encoding: gimli::Encoding) -> Option<u16> {
    match expression.operations(encoding).next().ok()?? {
        Operation::Register { register } => Some(register.0),
        Operation::RegisterOffset { register, offset: 0, .. } => Some(register.0),
        _ => None,
    }
}

fn claim_at<'c, 'a>(claims: &'c [(Range<u64>, Claim<'a>)], pc: u64) -> Option<&'c Claim<'a>> {
    claims.iter().find(|(range, _)| range.contains(&pc)).map(|(_, claim)| claim)
}

impl<'a> VariableClaims<'a> {
    /// What a debugger would use at this address.
    pub(super) fn at(&self, pc: u64) -> Option<&Claim<'a>> {
        self.is_in_scope(pc).then(|| self.listed_at(pc))?
    }

    /// The same, whether or not the variable is in scope there.
    pub(crate) fn listed_at(&self, pc: u64) -> Option<&Claim<'a>> {
        claim_at(&self.claims, pc)
    }

    pub(super) fn is_in_scope(&self, pc: u64) -> bool {
        self.scope.iter().any(|range| range.contains(&pc))
    }
}

impl<'a> FunctionClaims<'a> {
    /// The bytes that a debugger shows of a variable of `size`.
    pub(super) fn show(&self, claim: &Claim<'a>, size: usize, view: &mut View) -> Result<Shown> {
        let expression = match claim {
            Claim::Constant(bytes) => {
                return Ok(bytes.iter().take(size).copied().map(Some).collect());
            }
            Claim::Location(expression) => *expression,
        };
        let mut bits = Vec::new();
        for piece in self.evaluate(expression, view)?.result() {
            let length = piece.size_in_bits.map_or(size * 8, |bits| bits as usize);
            let offset = piece.bit_offset.unwrap_or(0) as usize;
            let bytes = match piece.location {
                Location::Empty => Vec::new(),
                Location::Register { register } => {
                    let size = view.remote.machine.registers.bytes(register.0);
                    view.register(register.0)?.to_le_bytes()[..size].to_vec()
                }
                Location::Value { value } => value.to_u64(u64::MAX)?.to_le_bytes().to_vec(),
                Location::Bytes { value } => value.to_vec(),
                Location::Address { address } => (0..(offset + length).div_ceil(8) as u64)
                    .map(|index| view.remote.byte(address + index)?.context("unmapped memory"))
                    .collect::<Result<_>>()?,
                other => bail!("unexpected location {other:?}"),
            };
            let bit = |index: usize| bytes.get(index / 8).map(|byte| byte >> (index % 8) & 1);
            bits.extend((offset..offset + length).map(bit));
        }
        anyhow::ensure!(bits.len() <= size * 8, "the pieces are larger than the variable");
        let byte =
            |bits: &[Option<u8>]| bits.iter().try_rfold(0, |byte, bit| Some(byte << 1 | (*bit)?));
        Ok(bits.chunks(8).map(byte).collect())
    }

    /// The code over which a variable of `size` is in pieces that stop before its end.
    pub(super) fn short_pieces(
        &self,
        variable: &VariableClaims<'a>,
        size: usize,
    ) -> Vec<Range<u64>> {
        let is_short = |claim: &Claim<'a>| {
            let Claim::Location(expression) = claim else { return false };
            let (mut operations, mut bits) = (expression.operations(self.encoding), 0);
            while let Ok(Some(operation)) = operations.next() {
                if let Operation::Piece { size_in_bits, .. } = operation {
                    bits += size_in_bits as usize;
                }
            }
            (1..size * 8).contains(&bits)
        };
        let short = variable.claims.iter().filter(|(_, claim)| is_short(claim));
        let within = |own: &Range<u64>| own.start.max(self.code.start)..own.end.min(self.code.end);
        short.map(|(range, _)| within(range)).collect()
    }

    /// The value of an expression that is no location.
    pub(super) fn value(&self, expression: Expression<'a>, view: &mut View) -> Result<u64> {
        let evaluation = self.evaluate(expression, view)?;
        match evaluation.as_result() {
            [gimli::Piece { location: Location::Register { register }, .. }] => {
                Ok(view.register(register.0)? as u64)
            }
            _ => {
                let mask = u64::MAX >> (64 - view.remote.machine.address_bits);
                Ok(evaluation.value_result().context("no value")?.to_u64(mask)?)
            }
        }
    }

    fn evaluate(
        &self,
        expression: Expression<'a>,
        view: &mut View,
    ) -> Result<gimli::Evaluation<Reader<'a>>> {
        let type_of = |offset| self.base_types.get(&offset).copied().unwrap_or(ValueType::Generic);
        let mut evaluation = expression.evaluation(self.encoding);
        let mut state = evaluation.evaluate()?;
        loop {
            state = match state {
                EvaluationResult::Complete => return Ok(evaluation),
                EvaluationResult::RequiresRegister { register, base_type } => {
                    let content =
                        Value::from_u64(type_of(base_type), view.register(register.0)? as u64)?;
                    evaluation.resume_with_register(content)?
                }
                EvaluationResult::RequiresMemory { address, size, .. } => {
                    let content = view.remote.number(address, size)?.context("unmapped memory")?;
                    evaluation.resume_with_memory(Value::Generic(content as u64))?
                }
                EvaluationResult::RequiresFrameBase => match claim_at(&self.frame_base, view.pc) {
                    Some(Claim::Location(base)) => {
                        evaluation.resume_with_frame_base(self.value(*base, view)?)?
                    }
                    _ => bail!("no frame base"),
                },
                EvaluationResult::RequiresCallFrameCfa => {
                    let pushed = view.remote.machine.registers.return_address_bytes();
                    evaluation.resume_with_call_frame_cfa(view.entry_stack_pointer + pushed)?
                }
                EvaluationResult::RequiresEntryValue(inner) => {
                    let number = register_of(inner, self.encoding).context("an odd entry value")?;
                    let content =
                        *view.entry_registers.get(&number).context("an odd entry value")?;
                    let Machine { registers, address_bits, .. } = view.remote.machine;
                    let is_double = address_bits == 32 && registers.bytes(number) == 8;
                    let ty = if is_double { ValueType::U64 } else { ValueType::Generic };
                    evaluation.resume_with_entry_value(Value::from_u64(ty, content)?)?
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)?
                }
                EvaluationResult::RequiresIndexedAddress { index, .. } => {
                    let (table, base) = self.addresses;
                    let address = table.get_address(self.encoding.address_size, base, index)?;
                    evaluation.resume_with_indexed_address(address)?
                }
                EvaluationResult::RequiresBaseType(offset) => {
                    evaluation.resume_with_base_type(type_of(offset))?
                }
                other => bail!("unexpected request {other:?}"),
            };
        }
    }
}

impl View<'_> {
    fn register(&mut self, number: u16) -> Result<u128> {
        let machine = self.remote.machine;
        if self.is_caller && machine.registers.is_scratch(number) {
            bail!("register {number} does not survive the call");
        }
        let pushed = if number == machine.registers.stack_pointer() { self.pushed } else { 0 };
        Ok(self.remote.register(number)? + u128::from(pushed))
    }
}
