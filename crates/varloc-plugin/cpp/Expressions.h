// Makes LLVM's form of the DWARF expressions that `src/expression.rs` encodes.
#ifndef VARLOC_EXPRESSIONS_H
#define VARLOC_EXPRESSIONS_H

#include "DwarfWriter.h"
#include "Tables.h"
#include "llvm/ADT/StringMap.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// Those of one module.
class Expressions {
public:
  Expressions(AsmPrinter &Printer, BumpPtrAllocator &Memory)
      : Printer(Printer), Memory(Memory) {}

  DIELoc *take(Reader &In, DwarfCompileUnit &Unit, const NameTable &Names) {
    const StringRef First = In.takeText();
    auto Kind = static_cast<Reference>(In.take());
    DIELoc *Unshared = nullptr;
    DIELoc *&Whole = Kind == Reference::End ? Plain[First] : Unshared;
    if (Whole)
      return Whole;
    Whole = new (Memory) DIELoc;
    addBytes(*Whole, First);
    for (; Kind != Reference::End; Kind = static_cast<Reference>(In.take())) {
      const uint32_t Number = In.take();
      if (Kind == Reference::Symbol) {
        Unit.addOpAddress(*Whole, Printer.getSymbol(&Names.global(Number)));
      } else if (Kind == Reference::Type) {
        add(*Whole, dwarf::DW_FORM_ref_udata, DIEEntry(helper(Unit, Number)));
      } else if (Kind == Reference::Nothing) {
        add(*Whole, dwarf::DW_FORM_ref2, DIEEntry(helper(Unit, 0)));
      } else {
        add(*Whole, dwarf::DW_FORM_ref_addr, DIEEntry(object(Unit, Number)));
      }
      addBytes(*Whole, In.takeText());
    }
    return Whole;
  }

  /// Gives an entry an expression that names no type, whose size is known now.
  void attach(DIE &Entry, dwarf::Attribute Name, DIELoc &Value) const {
    Value.computeSize(Printer.getDwarfFormParams());
    Entry.addValue(Memory, Name, Value.BestForm(Printer.getDwarfVersion()),
                   &Value);
  }

  /// The entry of something that the function's implicit pointers point into.
  /// gdb takes its size from a type.
  DIE &object(DwarfCompileUnit &Unit, uint32_t Number, uint32_t Bytes) {
    DIE &Entry = object(Unit, Number);
    Entry.addValue(Memory, dwarf::DW_AT_type, dwarf::DW_FORM_ref4,
                   DIEEntry(helper(Unit, Bytes << 8 | dwarf::DW_ATE_unsigned)));
    return Entry;
  }

  void endFunction() { Objects.clear(); }
  void endModule() { Helpers.clear(); }

private:
  enum class Reference : uint8_t { End, Symbol, Type, Nothing, Object };

  template <typename Kind>
  void add(DIELoc &To, dwarf::Form Form, Kind Value) const {
    // The parts of an expression are written without their attributes.
    To.addValue(Memory, dwarf::DW_AT_location, Form, Value);
  }

  void addBytes(DIELoc &To, StringRef Bytes) const {
    const auto Order = Printer.getDataLayout().isLittleEndian()
                           ? endianness::little
                           : endianness::big;
    for (; Bytes.size() >= 4; Bytes = Bytes.drop_front(4))
      add(To, dwarf::DW_FORM_data4,
          DIEInteger(support::endian::read32(Bytes.data(), Order)));
    for (const uint8_t Byte : Bytes.bytes())
      add(To, dwarf::DW_FORM_data1, DIEInteger(Byte));
  }

  DIE &object(DwarfCompileUnit &Unit, uint32_t Number) {
    DIE *&Entry = Objects[Number];
    if (!Entry)
      Entry = &Unit.getUnitDie().addChild(
          DIE::get(Memory, dwarf::DW_TAG_dwarf_procedure));
    return *Entry;
  }

  /// A base type by its size and encoding, or for 0 a procedure that does
  /// nothing. Those that expressions name come first in the unit, where their
  /// offsets are short.
  DIE &helper(DwarfCompileUnit &Unit, uint32_t Type) {
    DIE *&Entry = Helpers[{&Unit, Type}];
    if (Entry)
      return *Entry;
    Entry = DIE::get(Memory, Type ? dwarf::DW_TAG_base_type
                                  : dwarf::DW_TAG_dwarf_procedure);
    if (Type >> 8 <= 8)
      Unit.getUnitDie().addChildFront(Entry);
    else
      Unit.getUnitDie().addChild(Entry);
    if (const uint32_t Encoding = Type & 255, Bytes = Type >> 8; Type) {
      Unit.addString(*Entry, dwarf::DW_AT_name,
                     dwarf::AttributeEncodingString(Encoding).str() + "_" +
                         utostr(uint64_t{8} * Bytes));
      Entry->addValue(Memory, dwarf::DW_AT_encoding, dwarf::DW_FORM_data1,
                      DIEInteger(Encoding));
      Entry->addValue(Memory, dwarf::DW_AT_byte_size, dwarf::DW_FORM_udata,
                      DIEInteger(Bytes));
    }
    return *Entry;
  }

  AsmPrinter &Printer;
  BumpPtrAllocator &Memory;
  /// Those that refer to nothing, by their bytes.
  StringMap<DIELoc *> Plain;
  DenseMap<std::pair<const DwarfCompileUnit *, uint32_t>, DIE *> Helpers;
  /// Those of the present function.
  DenseMap<uint32_t, DIE *> Objects;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
