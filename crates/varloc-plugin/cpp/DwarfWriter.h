// The little that is used of LLVM's DWARF writer. LLVM exports these functions,
// but does not install their headers.
#ifndef VARLOC_DWARFWRITER_H
#define VARLOC_DWARFWRITER_H

#include "Wire.h"
#include "llvm/CodeGen/AsmPrinter.h"
#include "llvm/CodeGen/DIE.h"
#include "llvm/CodeGen/DebugHandlerBase.h"
#include "llvm/CodeGen/MachineFunction.h"

namespace llvm {

class DwarfUnit : public DIEUnit {
public:
  DIE *getDIE(const DINode *) const;
  void addString(DIE &, dwarf::Attribute, StringRef);
  void addOpAddress(DIELoc &, const MCSymbol *);
  void addPoolOpAddress(DIEValueList &, const MCSymbol *);
  void addSectionDelta(DIE &, dwarf::Attribute, const MCSymbol *,
                       const MCSymbol *);
  void addSectionLabel(DIE &, dwarf::Attribute, const MCSymbol *,
                       const MCSymbol *);
};

class DwarfCompileUnit : public DwarfUnit {
public:
  void addLabelAddress(DIE &, dwarf::Attribute, const MCSymbol *);
};

class DwarfDebug {
public:
  DwarfCompileUnit &getOrCreateDwarfCompileUnit(const DICompileUnit *);
};

} // namespace llvm

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {
using namespace llvm;

/// Also reaches the members that `DebugHandlerBase` keeps for derived classes.
class DwarfWriter : DebugHandlerBase {
public:
  using Labels = DenseMap<const MachineInstr *, MCSymbol *>;

  static DbgValueHistoryMap &history(AsmPrinter &Printer) {
    return of(Printer).*&DwarfWriter::DbgValues;
  }

  static Labels &labelsBefore(AsmPrinter &Printer) {
    return of(Printer).*&DwarfWriter::LabelsBeforeInsn;
  }

  static Labels &labelsAfter(AsmPrinter &Printer) {
    return of(Printer).*&DwarfWriter::LabelsAfterInsn;
  }

  static DwarfCompileUnit &unit(AsmPrinter &Printer, const DICompileUnit &Of) {
    return Printer.getDwarfDebug()->getOrCreateDwarfCompileUnit(&Of);
  }

  /// Adds a handler that runs after the writer, until the module ends.
  static void runAfter(AsmPrinter &Printer,
                       std::unique_ptr<AsmPrinterHandler> Handler) {
    (Printer.*Access::handlers()).push_back(std::move(Handler));
  }

private:
  struct Access : AsmPrinter {
    static decltype(Handlers) AsmPrinter::*handlers() {
      return &Access::Handlers;
    }
  };

  /// That is the only base of `DwarfDebug`.
  static DebugHandlerBase &of(AsmPrinter &Printer) {
    return *reinterpret_cast<DebugHandlerBase *>(Printer.getDwarfDebug());
  }
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
