// Gives the entries that LLVM has made for call sites our values of their
// arguments. LLVM's own are wrong at times, and missing for Thumb.
#ifndef VARLOC_CALLSITES_H
#define VARLOC_CALLSITES_H

#include "Expressions.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

class CallSites {
public:
  CallSites(AsmPrinter &Printer, BumpPtrAllocator &Memory,
            const Expressions &Values)
      : Printer(Printer), Memory(Memory), Values(Values) {}

  /// Notes a call of the function that has just been printed.
  void take(const MachineInstr &Call, MCSymbol *After, Reader &In,
            ArrayRef<DIELoc *> Taken) {
    Site &New = Sites.emplace_back();
    New.Function = Call.getMF()->getFunction().getSubprogram();
    New.After = After;
    New.Labels = {DwarfWriter::labelsAfter(Printer).lookup(&Call),
                  DwarfWriter::labelsBefore(Printer).lookup(&Call)};
    In.takeEach([&] {
      DIELoc *Register = Taken[In.take()];
      New.Arguments.push_back({Register, Taken[In.take()]});
    });
  }

  /// Runs before the DWARF writer makes the function's entries.
  static void endFunction(const MachineFunction &MF) {
    for (const auto &[Call, Info] : MF.getCallSitesInfo())
      const_cast<MachineFunction::CallSiteInfo &>(Info).ArgRegPairs.clear();
  }

  /// Runs before it lays out the units.
  void endModule() {
    const DISubprogram *Function = nullptr;
    DwarfCompileUnit *Unit = nullptr;
    DenseMap<uint64_t, DIE *> ByReturn, ByJump;
    for (const Site &It : Sites) {
      if (std::exchange(Function, It.Function) != It.Function) {
        Unit = &DwarfWriter::unit(Printer, *Function->getUnit());
        ByReturn.clear();
        ByJump.clear();
        if (DIE *Entry = Unit->getDIE(Function))
          index(*Entry, ByReturn, ByJump);
      }
      DIE *Entry = It.After ? find(*Unit, ByJump, It.Labels.second) : nullptr;
      // gdb ignores a tail call that has no address after it.
      if (Entry && Entry->getTag() == dwarf::DW_TAG_call_site)
        Unit->addLabelAddress(*Entry, dwarf::DW_AT_call_return_pc, It.After);
      if (!Entry)
        Entry = find(*Unit, ByReturn, It.Labels.first);
      if (Entry)
        for (const Argument &Arg : It.Arguments)
          add(*Entry, Arg);
    }
    Sites.clear();
  }

private:
  struct Argument {
    DIELoc *Register, *Value;
  };

  struct Site {
    const DISubprogram *Function;
    /// Ours, for a tail call.
    MCSymbol *After;
    /// The writer's, after the call and before it.
    std::pair<MCSymbol *, MCSymbol *> Labels;
    SmallVector<Argument, 0> Arguments;
  };

  /// An address is a label or an index. 0 if it has another form.
  static uint64_t key(const DIEValue &Address) {
    if (Address.getType() == DIEValue::isLabel)
      return reinterpret_cast<uintptr_t>(Address.getDIELabel().getValue());
    return Address.getType() == DIEValue::isInteger
               ? Address.getDIEInteger().getValue() + 1
               : 0;
  }

  static void index(DIE &Scope, DenseMap<uint64_t, DIE *> &ByReturn,
                    DenseMap<uint64_t, DIE *> &ByJump) {
    for (DIE &Entry : Scope.children()) {
      const bool IsGNU = Entry.getTag() == dwarf::DW_TAG_GNU_call_site;
      if (!IsGNU && Entry.getTag() != dwarf::DW_TAG_call_site)
        continue;
      if (const uint64_t Return = key(Entry.findAttribute(
              IsGNU ? dwarf::DW_AT_low_pc : dwarf::DW_AT_call_return_pc)))
        ByReturn[Return] = &Entry;
      else if (const uint64_t Jump =
                   key(Entry.findAttribute(dwarf::DW_AT_call_pc)))
        ByJump[Jump] = &Entry;
    }
  }

  /// Each entry is found once, since two calls may share a label.
  DIE *find(DwarfCompileUnit &Unit, DenseMap<uint64_t, DIE *> &Entries,
            const MCSymbol *Label) {
    if (Entries.empty() || !Label)
      return nullptr;
    DIE &Probe = *DIE::get(Memory, dwarf::DW_TAG_label);
    Unit.addLabelAddress(Probe, dwarf::DW_AT_low_pc, Label);
    const auto Found = Entries.find(key(*Probe.values().begin()));
    return Found == Entries.end() ? nullptr
                                  : std::exchange(Found->second, nullptr);
  }

  void add(DIE &Call, const Argument &Arg) {
    const bool IsGNU = Call.getTag() == dwarf::DW_TAG_GNU_call_site;
    DIE &Entry = Call.addChild(
        DIE::get(Memory, IsGNU ? dwarf::DW_TAG_GNU_call_site_parameter
                               : dwarf::DW_TAG_call_site_parameter));
    Values.attach(Entry, dwarf::DW_AT_location, *Arg.Register);
    Values.attach(Entry,
                  IsGNU ? dwarf::DW_AT_GNU_call_site_value
                        : dwarf::DW_AT_call_value,
                  *Arg.Value);
  }

  AsmPrinter &Printer;
  BumpPtrAllocator &Memory;
  const Expressions &Values;
  std::vector<Site> Sites;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
