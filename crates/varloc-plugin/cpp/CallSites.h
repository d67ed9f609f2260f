// Gives the entries that LLVM has made for call sites our values of their
// arguments, since its own are wrong at times. It makes no entries for rustc,
// or for Thumb's `bl`, so those are added.
#ifndef VARLOC_CALLSITES_H
#define VARLOC_CALLSITES_H

#include "Expressions.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/Target/TargetMachine.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

class CallSites {
public:
  CallSites(AsmPrinter &Printer, BumpPtrAllocator &Memory,
            const Expressions &Values)
      : Printer(Printer), Memory(Memory), Values(Values) {}

  /// Whether LLVM may make no entry for a call that is worth one.
  static bool mayBeMissing(const MachineFunction &MF) {
    const Function &F = MF.getFunction();
    const TargetMachine &TM = MF.getTarget();
    const Triple &Machine = TM.getTargetTriple();
    return TM.getOptLevel() != CodeGenOptLevel::None && !F.hasOptNone() &&
           Machine.isOSBinFormatELF() &&
           (!F.getSubprogram()->areAllCallsDescribed() || Machine.isARM() ||
            Machine.isThumb());
  }

  /// Notes a call of the function that has just been printed.
  void take(const MachineInstr &Call, bool IsTail, MCSymbol *After, Reader &In,
            ArrayRef<DIELoc *> Taken) {
    Site &New = Sites.emplace_back();
    const bool IsDirect = In.take();
    New.IsTail = IsTail;
    New.MayBeMissing = mayBeMissing(*Call.getMF());
    New.Callee = IsDirect && New.MayBeMissing ? callee(Call) : nullptr;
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
      DIE *Entry = It.IsTail ? find(*Unit, ByJump, It.Labels.second) : nullptr;
      // gdb ignores a tail call that has no address after it.
      if (Entry && Entry->getTag() == dwarf::DW_TAG_call_site)
        Unit->addLabelAddress(*Entry, dwarf::DW_AT_call_return_pc, It.After);
      if (!Entry)
        Entry = find(*Unit, ByReturn, It.Labels.first);
      if (!Entry && It.MayBeMissing && It.After && (It.Callee || It.IsTail))
        Entry = create(*Unit, It);
      if (Entry)
        for (const Argument &Arg : It.Arguments)
          add(*Entry, Arg);
    }
    Sites.clear();
    Declarations.clear();
  }

private:
  struct Argument {
    DIELoc *Register, *Value;
  };

  struct Site {
    const DISubprogram *Function;
    bool IsTail, MayBeMissing;
    /// Only if the entry may be missing.
    const MCSymbol *Callee;
    /// Ours, for those and for a tail call.
    MCSymbol *After;
    /// The writer's, after the call and before it.
    std::pair<MCSymbol *, MCSymbol *> Labels;
    SmallVector<Argument, 0> Arguments;
  };

  const MCSymbol *callee(const MachineInstr &Call) const {
    for (const MachineOperand &It : const_mi_bundle_ops(Call))
      if (It.isGlobal())
        return Printer.getSymbol(It.getGlobal());
    return nullptr;
  }

  /// A debugger needs every tail call, to see that none has come between a
  /// call and the frame below it.
  DIE *create(DwarfCompileUnit &Unit, const Site &It) {
    DIE *Scope = Unit.getDIE(It.Function);
    if (!Scope || Scope->getUnit() != &Unit)
      return nullptr;
    const bool IsGNU = Printer.getDwarfVersion() < 5;
    const auto All = IsGNU ? dwarf::DW_AT_GNU_all_tail_call_sites
                           : dwarf::DW_AT_call_all_tail_calls;
    if (!It.Function->areAllCallsDescribed() && !Scope->findAttribute(All))
      flag(*Scope, All);
    DIE &Entry = Scope->addChild(DIE::get(
        Memory, IsGNU ? dwarf::DW_TAG_GNU_call_site : dwarf::DW_TAG_call_site));
    Unit.addLabelAddress(
        Entry, IsGNU ? dwarf::DW_AT_low_pc : dwarf::DW_AT_call_return_pc,
        It.After);
    if (It.IsTail)
      flag(Entry,
           IsGNU ? dwarf::DW_AT_GNU_tail_call : dwarf::DW_AT_call_tail_call);
    if (It.Callee)
      Entry.addValue(
          Memory,
          IsGNU ? dwarf::DW_AT_abstract_origin : dwarf::DW_AT_call_origin,
          dwarf::DW_FORM_ref4, DIEEntry(declaration(Unit, *It.Callee)));
    return &Entry;
  }

  /// Debuggers look its name up among the symbols.
  DIE &declaration(DwarfCompileUnit &Unit, const MCSymbol &Callee) {
    DIE *&Entry = Declarations[{&Unit, &Callee}];
    if (!Entry) {
      Entry = &Unit.getUnitDie().addChild(
          DIE::get(Memory, dwarf::DW_TAG_subprogram));
      Unit.addString(*Entry, dwarf::DW_AT_linkage_name, Callee.getName());
      flag(*Entry, dwarf::DW_AT_declaration);
    }
    return *Entry;
  }

  void flag(DIE &Entry, dwarf::Attribute Name) const {
    Entry.addValue(Memory, Name, dwarf::DW_FORM_flag_present, DIEInteger(1));
  }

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
  DenseMap<std::pair<const DwarfCompileUnit *, const MCSymbol *>, DIE *>
      Declarations;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
