// Writes location lists, in the form that each version of DWARF has for them.
#ifndef VARLOC_LISTS_H
#define VARLOC_LISTS_H

#include "DwarfWriter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDwarf.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"
#include <deque>

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

inline bool isSplit(const TargetMachine &TM) {
  return !TM.Options.MCOptions.SplitDwarfFile.empty();
}

/// Those of one module.
class Lists {
public:
  explicit Lists(AsmPrinter &Printer) : Printer(Printer) {}

  /// Adds to the open list a range in the section that starts at `Section`.
  void add(DwarfCompileUnit &Unit, const MCSymbol *Section,
           const MCSymbol *Start, const MCSymbol *End, const DIELoc &Value) {
    if (namesBothEnds()) {
      const uint32_t First = indexOf(Unit, Start), Last = indexOf(Unit, End);
      if (First != None && Last != None)
        Items.push_back({nullptr, nullptr, &Value, First, Last});
      return;
    }
    if (std::exchange(OpenSection, Section) != Section) {
      const auto [Known, IsNew] = Indices.try_emplace(Section, None);
      if (IsNew && isModern())
        Known->second = indexOf(Unit, Section);
      Items.push_back({Section, nullptr, nullptr, Known->second, None});
    }
    // A split unit has no other way to name a base.
    if (!isSplit(Printer.TM) || Indices.lookup(Section) != None)
      Items.push_back({Start, End, &Value, None, None});
  }

  /// Ends the open list, and gives its label. Null if it is empty.
  MCSymbol *close() {
    OpenSection = nullptr;
    if (Items.size() == (Closed.empty() ? 0 : Closed.back().second))
      return nullptr;
    Closed.emplace_back(Printer.OutContext.createTempSymbol(), Items.size());
    return Closed.back().first;
  }

  void attach(DwarfCompileUnit &Unit, DIE &Entry, dwarf::Attribute Name,
              const MCSymbol &List) const {
    const MCSymbol *Begin = section()->getBeginSymbol();
    if (isSplit(Printer.TM))
      Unit.addSectionDelta(Entry, Name, &List, Begin);
    else
      Unit.addSectionLabel(Entry, Name, &List, Begin);
  }

  /// Runs once the units are laid out, and LLVM's own lists are written.
  void emit() {
    if (Closed.empty())
      return;
    MCStreamer &Out = *Printer.OutStreamer;
    Out.switchSection(section());
    MCSymbol *TableEnd = nullptr;
    if (isModern()) {
      TableEnd = mcdwarf::emitListsTableHeaderStart(Out);
      Out.emitInt32(0);
    }
    size_t Next = 0;
    for (const auto &[Label, End] : Closed) {
      Out.emitLabel(Label);
      for (; Next < End; ++Next)
        emit(Items[Next]);
      Out.emitZeros(isModern() || namesBothEnds()
                        ? 1
                        : uint64_t{2} * Printer.getPointerSize());
    }
    if (TableEnd)
      Out.emitLabel(TableEnd);
    Items.clear();
    Closed.clear();
    Indices.clear();
  }

private:
  /// Without a value, it makes its start the base of those that follow.
  struct Item {
    const MCSymbol *Start, *End;
    const DIELoc *Value;
    /// In the table of addresses.
    uint32_t StartIndex, EndIndex;
  };

  bool isModern() const { return Printer.getDwarfVersion() >= 5; }

  /// A split unit has no relocations, which a linker that shortens code needs.
  bool namesBothEnds() const {
    const Triple &Machine = Printer.TM.getTargetTriple();
    return isSplit(Printer.TM) && (!isModern() || Machine.isRISCV());
  }

  MCSection *section() const {
    const TargetLoweringObjectFile &All = Printer.getObjFileLowering();
    if (isSplit(Printer.TM))
      return isModern() ? All.getDwarfLoclistsDWOSection()
                        : All.getDwarfLocDWOSection();
    return isModern() ? All.getDwarfLoclistsSection()
                      : All.getDwarfLocSection();
  }

  /// `None` if an option has LLVM give the label as a distance from another.
  static uint32_t indexOf(DwarfCompileUnit &Unit, const MCSymbol *Label) {
    DIEValueList Probe;
    Unit.addPoolOpAddress(Probe, Label);
    const SmallVector<DIEValue, 2> Parts(Probe.values());
    return Parts.size() == 2 ? Parts[1].getDIEInteger().getValue() : None;
  }

  void emit(const Item &It) {
    MCStreamer &Out = *Printer.OutStreamer;
    const unsigned Word = Printer.getPointerSize();
    if (!It.Value)
      return emitBase(It);
    if (namesBothEnds()) {
      Out.emitInt8(dwarf::DW_LLE_startx_endx);
      Out.emitULEB128IntValue(It.StartIndex);
      Out.emitULEB128IntValue(It.EndIndex);
    } else if (isModern()) {
      Out.emitInt8(dwarf::DW_LLE_offset_pair);
      Printer.emitLabelDifferenceAsULEB128(It.Start, Base);
      Printer.emitLabelDifferenceAsULEB128(It.End, Base);
    } else {
      Out.emitValue(plus(distance(It.Start), 1), Word);
      Out.emitValue(plus(distance(It.End), 1), Word);
    }
    It.Value->computeSize(Printer.getDwarfFormParams());
    It.Value->emitValue(&Printer, isModern() ? dwarf::DW_FORM_exprloc
                                             : dwarf::DW_FORM_block2);
  }

  void emitBase(const Item &It) {
    MCStreamer &Out = *Printer.OutStreamer;
    const unsigned Word = Printer.getPointerSize();
    Base = It.Start;
    if (It.StartIndex != None) {
      Out.emitInt8(dwarf::DW_LLE_base_addressx);
      Out.emitULEB128IntValue(It.StartIndex);
    } else if (!isModern()) {
      // A byte early, since an empty range at the base would end the list.
      Out.emitIntValue(-1, Word);
      Out.emitValue(plus(refer(Base), -1), Word);
    } else if (!isSplit(Printer.TM)) {
      Out.emitInt8(dwarf::DW_LLE_base_address);
      Out.emitSymbolValue(Base, Word);
    }
  }

  const MCExpr *refer(const MCSymbol *Label) const {
    return MCSymbolRefExpr::create(Label, Printer.OutContext);
  }

  const MCExpr *distance(const MCSymbol *Label) const {
    return MCBinaryExpr::createSub(refer(Label), refer(Base),
                                   Printer.OutContext);
  }

  const MCExpr *plus(const MCExpr *Value, int64_t Bytes) const {
    MCContext &Context = Printer.OutContext;
    return MCBinaryExpr::createAdd(
        Value, MCConstantExpr::create(Bytes, Context), Context);
  }

  AsmPrinter &Printer;
  std::deque<Item> Items;
  /// The label of each list, and the end of its items.
  std::vector<std::pair<MCSymbol *, size_t>> Closed;
  DenseMap<const MCSymbol *, uint32_t> Indices;
  const MCSymbol *OpenSection = nullptr;
  const MCSymbol *Base = nullptr;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
