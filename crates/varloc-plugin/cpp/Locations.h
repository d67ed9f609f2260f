// Puts a function's locations into the entries that LLVM's DWARF writer makes.
// `src/reply.rs` writes them.
//
// The debug values among the code are erased. Each variable gets one in their
// place, a constant called its ticket. The writer makes an entry with that
// value, by which the entry is found and given its real location.
#ifndef VARLOC_LOCATIONS_H
#define VARLOC_LOCATIONS_H

#include "CallSites.h"
#include "Drops.h"
#include "Guards.h"
#include "Lists.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

class Locations : public AsmPrinterHandler {
public:
  explicit Locations(AsmPrinter &Printer)
      : Printer(Printer), Values(Printer, Memory), Ranges(Printer),
        Calls(Printer, Memory, Values) {}

  /// Takes the place of the function's debug values, just before it is printed.
  /// The reply and the names must last until then. With an empty reply, no
  /// variable has a location.
  void replace(MachineFunction &MF, Reader In, NodeTable Own,
               const NameTable &All) {
    if (Functions.empty())
      DwarfWriter::runAfter(Printer, std::make_unique<Finisher>(Ranges));
    Current = &MF;
    Nodes = std::move(Own);
    Names = &All;
    for (MachineBasicBlock &Block : MF)
      for (MachineInstr &MI : Block.instrs())
        Code.push_back(&MI);
    In.takeEach([&] { takeLostRegister(In); });
    In.takeEach([&] { takePoint(In); });
    In.takeEach([&] { Callers.push_back(&takeInstruction(In)); });
    if (CallSites::mayBeMissing(MF))
      for (const MachineInstr *Call : Callers)
        if (MCSymbol *&After = Labels[Call].After; !After)
          After = Printer.OutContext.createTempSymbol();
    Rest = In;
    for (MachineInstr *MI : Code)
      if (MI->isDebugValueLike() || MI->isDebugPHI())
        MI->eraseFromBundle();
    Code.clear();
  }

  void beginFunction(const MachineFunction *) override {}

  void beginInstruction(const MachineInstr *MI) override {
    Printing = Labels.empty() ? Around() : Labels.lookup(MI);
    if (Printing.Before)
      Printer.OutStreamer->emitLabel(Printing.Before);
  }

  void endInstruction() override {
    if (Printing.After)
      Printer.OutStreamer->emitLabel(Printing.After);
  }

  /// Runs before the DWARF writer's own.
  void endFunction(const MachineFunction *) override {
    if (!Current)
      return;
    for (const auto &[Symbol, Value] : Shifted)
      Printer.OutStreamer->emitAssignment(Symbol, Value);
    const DISubprogram *Own = Current->getFunction().getSubprogram();
    DwarfCompileUnit &Unit = DwarfWriter::unit(Printer, *Own->getUnit());
    Rest.takeEach([&] { Taken.push_back(Values.take(Rest, Unit, *Names)); });
    const Location FrameBase = takeLocation(Unit);
    uint32_t Number = 0;
    Rest.takeEach([&] {
      DIE &Entry = Values.object(Unit, Number++, Rest.take());
      set(Unit, Entry, dwarf::DW_AT_location, takeLocation(Unit));
    });
    Values.endFunction();
    Rest.takeEach([&] {
      const auto *Var = Nodes.get<DILocalVariable>(Rest.take());
      const auto *Call = Nodes.get<DILocation>(Rest.take());
      const Location Where = takeLocation(Unit);
      const StringRef Causes = Rest.takeText();
      // An inlined copy that is nowhere would need an entry just for these.
      if (Where.Single || Where.List || !Call || Drops::get())
        addTicket(*Var, Call, Where, Causes);
    });
    for (const MachineInstr *Call : Callers) {
      const uint32_t After = Rest.take();
      const bool IsTail = After != None;
      Calls.take(*Call, IsTail,
                 IsTail ? Points[After].Label : Labels.lookup(Call).After, Rest,
                 Taken);
    }
    CallSites::endFunction(*Current);
    takeHomes();
    Functions.push_back({Own, &Unit, FrameBase});
    Current = nullptr;
    Labels.clear();
    Points.clear();
    Shifted.clear();
    Taken.clear();
    Callers.clear();
  }

  /// Runs before the writer lays out the units.
  void endModule() override {
    for (const Printed &It : Functions)
      if (DIE *Entry = It.Unit->getDIE(It.Subprogram)) {
        if (It.FrameBase.Single || It.FrameBase.List)
          set(*It.Unit, *Entry, dwarf::DW_AT_frame_base, It.FrameBase);
        redeem(*It.Unit, *Entry);
      }
    Values.endModule();
    Calls.endModule();
    Functions.clear();
    Variables.clear();
  }

private:
  /// The ticket of the first variable. No static variable will have these.
  static constexpr uint64_t FirstTicket = 0x5a3c'96e1'7b00'0000;

  /// `varloc_dwarf::causes` describes these.
  static constexpr auto CausesAttribute = dwarf::Attribute{0x3b76};
  static constexpr auto PassesAttribute = dwarf::Attribute{0x3b77};

  class Finisher : public AsmPrinterHandler {
  public:
    explicit Finisher(Lists &Ranges) : Ranges(Ranges) {}
    void beginFunction(const MachineFunction *) override {}
    void endFunction(const MachineFunction *) override {}
    void endModule() override { Ranges.emit(); }

  private:
    Lists &Ranges;
  };

  struct Around {
    MCSymbol *Before = nullptr;
    MCSymbol *After = nullptr;
  };

  struct Point {
    MCSymbol *Label;
    MBBSectionID Section;
  };

  /// It has at most one of these.
  struct Location {
    DIELoc *Single = nullptr;
    MCSymbol *List = nullptr;
  };

  struct Variable {
    Location Where;
    StringRef Causes, Passes;
  };

  struct Printed {
    const DISubprogram *Subprogram;
    DwarfCompileUnit *Unit;
    Location FrameBase;
  };

  const MCInstrDesc &opcode(unsigned Number) const {
    return Current->getSubtarget().getInstrInfo()->get(Number);
  }

  MachineInstr &takeInstruction(Reader &In) const {
    return *getBundleStart(Code[In.take()]->getIterator());
  }

  /// Adds an unwind rule, unless those are loaded with the program.
  void takeLostRegister(Reader &In) {
    MachineInstr &From = takeInstruction(In);
    const auto Rule = MCCFIInstruction::createUndefined(nullptr, In.take());
    if (Printer.getModuleCFISectionType() == AsmPrinter::CFISection::Debug)
      BuildMI(*From.getParent(), From, DebugLoc(),
              opcode(TargetOpcode::CFI_INSTRUCTION))
          .addCFIIndex(Current->addFrameInst(Rule));
  }

  void takePoint(Reader &In) {
    MCContext &Context = Printer.OutContext;
    const MachineInstr &At = takeInstruction(In);
    Around &Both = Labels[&At];
    MCSymbol *&Label = In.take() ? Both.After : Both.Before;
    if (!Label)
      Label = Context.createTempSymbol();
    const auto Bytes = static_cast<int32_t>(In.take());
    Points.push_back({Bytes ? Context.createTempSymbol() : Label,
                      At.getParent()->getSectionID()});
    if (Bytes)
      Shifted.emplace_back(
          Points.back().Label,
          MCBinaryExpr::createAdd(MCSymbolRefExpr::create(Label, Context),
                                  MCConstantExpr::create(Bytes, Context),
                                  Context));
  }

  Location takeLocation(DwarfCompileUnit &Unit) {
    if (Rest.take())
      return {Taken[Rest.take()], nullptr};
    Rest.takeEach([&] {
      const Point Start = Points[Rest.take()], End = Points[Rest.take()];
      Ranges.add(Unit, Printer.MBBSectionRanges[Start.Section].BeginLabel,
                 Start.Label, End.Label, *Taken[Rest.take()]);
    });
    return {nullptr, Ranges.close()};
  }

  /// A lone debug value that is in no block holds in all of its scope.
  void addTicket(const DILocalVariable &Var, const DILocation *Call,
                 Location Where, StringRef Causes) {
    LLVMContext &Context = Var.getContext();
    const DebugLoc At = DILocation::get(Context, 0, 0, Var.getScope(),
                                        const_cast<DILocation *>(Call));
    const MachineInstr *Value =
        BuildMI(*Current, At, opcode(TargetOpcode::DBG_VALUE))
            .addImm(static_cast<int64_t>(FirstTicket + Variables.size()))
            .addReg(Register())
            .addMetadata(&Var)
            .addMetadata(DIExpression::get(Context, {}));
    size_t Index = 0;
    DwarfWriter::history(Printer).startDbgValue({&Var, Call}, *Value, Index);
    DwarfWriter::labelsBefore(Printer)[Value] = Printer.getFunctionEnd();
    const bool HasPasses = Drops::get() && !Causes.empty();
    const std::string Passes =
        HasPasses ? Drops::get()->passes(&Var, Call) : "";
    Variables.push_back(
        {Where, Causes.copy(Memory), StringRef(Passes).copy(Memory)});
  }

  /// Takes away LLVM's location from each stack variable but those listed.
  void takeHomes() {
    DenseSet<uint32_t> Kept;
    Rest.takeEach([&] { Kept.insert(Rest.take()); });
    DenseSet<DbgValueHistoryMap::InlinedEntity> Known;
    if (!Current->getVariableDbgInfo().empty())
      Known.insert_range(make_first_range(DwarfWriter::history(Printer)));
    uint32_t Index = 0;
    erase_if(Current->getVariableDbgInfo(), [&](const auto &Home) {
      if (!Home.inStackSlot() || Kept.contains(Index++))
        return false;
      // Its entry stays, since that may hide another variable's.
      if (!isWatchVariable(*Home.Var) &&
          Known.insert({Home.Var, Home.Loc->getInlinedAt()}).second)
        addTicket(*Home.Var, Home.Loc->getInlinedAt(), {}, "");
      return true;
    });
  }

  void redeem(DwarfCompileUnit &Unit, DIE &Scope) {
    for (DIE &Entry : Scope.children()) {
      if (Entry.getTag() == dwarf::DW_TAG_lexical_block ||
          Entry.getTag() == dwarf::DW_TAG_inlined_subroutine)
        redeem(Unit, Entry);
      const DIEValue Ticket = Entry.findAttribute(dwarf::DW_AT_const_value);
      const uint64_t Number =
          Ticket.getType() == DIEValue::isInteger
              ? Ticket.getDIEInteger().getValue() - FirstTicket
              : Variables.size();
      if (Number >= Variables.size())
        continue;
      remove(Entry, dwarf::DW_AT_const_value);
      // A link may put a function into the unit of its class, where our
      // references to helpers would mean something else.
      if (Entry.getUnit() == &Unit)
        fill(Unit, Entry, Variables[Number]);
    }
  }

  void fill(DwarfCompileUnit &Unit, DIE &Entry, const Variable &It) {
    set(Unit, Entry, dwarf::DW_AT_location, It.Where);
    if (It.Causes.empty())
      return;
    Entry.addValue(Memory, CausesAttribute, dwarf::DW_FORM_string,
                   new (Memory) DIEInlineString(It.Causes, Memory));
    if (!It.Passes.empty())
      Unit.addString(Entry, PassesAttribute, It.Passes);
  }

  /// LLVM's `deleteValue` leaves an attribute that is the only one.
  void remove(DIE &Entry, dwarf::Attribute Name) {
    DIEValueList Old;
    Old.takeValues(Entry);
    for (const DIEValue &It : Old.values())
      if (It.getAttribute() != Name)
        Entry.addValue(Memory, It);
  }

  void set(DwarfCompileUnit &Unit, DIE &Entry, dwarf::Attribute Name,
           Location Where) {
    remove(Entry, Name);
    if (Where.Single)
      Values.attach(Entry, Name, *Where.Single);
    else if (Where.List)
      Ranges.attach(Unit, Entry, Name, *Where.List);
  }

  AsmPrinter &Printer;
  BumpPtrAllocator Memory;
  Expressions Values;
  Lists Ranges;
  CallSites Calls;
  std::vector<Printed> Functions;
  /// By ticket.
  std::vector<Variable> Variables;

  // The rest is of the function that is being printed.
  MachineFunction *Current = nullptr;
  NodeTable Nodes;
  const NameTable *Names = nullptr;
  Reader Rest{{}};
  /// In the order of the request.
  std::vector<MachineInstr *> Code;
  std::vector<const MachineInstr *> Callers;
  DenseMap<const MachineInstr *, Around> Labels;
  Around Printing;
  std::vector<Point> Points;
  /// The points that are inside an instruction.
  std::vector<std::pair<MCSymbol *, const MCExpr *>> Shifted;
  std::vector<DIELoc *> Taken;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
