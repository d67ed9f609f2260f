// Hands a function's locations to LLVM's DWARF writer. `src/reply.rs` writes
// them.
//
// The writer would work out each variable's history from the debug values among
// the code, and would end a range at each block and only between instructions.
// So those are erased, and the history is filled in with debug values that are
// in no block, each with a label of ours.
#ifndef VARLOC_HISTORY_H
#define VARLOC_HISTORY_H

#include "CallSites.h"
#include "Tables.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCStreamer.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

class History : public AsmPrinterHandler {
public:
  explicit History(AsmPrinter &Printer) : Printer(Printer) {}

  /// Takes the place of the function's debug values, just before it is printed.
  /// With an empty reply, no variable has a location.
  void replace(MachineFunction &MF, Reader In, const NodeTable &Nodes) {
    Current = &MF;
    Code.clear();
    for (MachineBasicBlock &Block : MF)
      for (MachineInstr &MI : Block.instrs())
        Code.push_back(&MI);
    In.takeEach([&] { takeLostRegister(In); });
    In.takeEach([&] { takePoint(In); });
    In.takeEach([&] { takeVariable(In, Nodes); });
    In.takeEach([&] {
      const MachineInstr &Call = takeInstruction(In);
      const uint32_t After = In.take();
      Calls.take(Call, After == None ? nullptr : Points[After], In);
    });
    takeHomes(In);
    for (MachineInstr *MI : Code)
      if (MI->isDebugValueLike() || MI->isDebugPHI())
        MI->eraseFromBundle();
  }

  void beginFunction(const MachineFunction *) override {}
  void endModule() override { Calls.endModule(Printer); }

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
    Calls.endFunction(Printer, *Current);
    DbgValueHistoryMap &Map = DwarfWriter::history(Printer);
    auto &LabelOf = DwarfWriter::labelsBefore(Printer);
    for (const Step &It : Steps) {
      size_t Index = 0;
      Map.startDbgValue(It.Variable, *It.Value, Index);
      if (It.Span)
        Map.getEntry(It.Variable, Index).endEntry(Index + It.Span);
      LabelOf[It.Value] = It.Label ? It.Label : Printer.getFunctionEnd();
    }
    Current = nullptr;
    Labels.clear();
    Points.clear();
    Shifted.clear();
    Steps.clear();
    Described.clear();
  }

private:
  using Entity = DbgValueHistoryMap::InlinedEntity;

  enum class Operand : uint8_t { Register, Constant, Absent };

  struct Around {
    MCSymbol *Before = nullptr;
    MCSymbol *After = nullptr;
  };

  /// An entry of a variable's history.
  struct Step {
    Entity Variable;
    const MachineInstr *Value;
    /// Where it starts; null for the function's end.
    MCSymbol *Label;
    /// How many entries later it ends; 0 if it does not.
    size_t Span;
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
    Around &Both = Labels[&takeInstruction(In)];
    MCSymbol *&Label = In.take() ? Both.After : Both.Before;
    if (!Label)
      Label = Context.createTempSymbol();
    const auto Bytes = static_cast<int32_t>(In.take());
    Points.push_back(Bytes ? Context.createTempSymbol() : Label);
    if (Bytes)
      Shifted.emplace_back(
          Points.back(), MCBinaryExpr::createAdd(
                             MCSymbolRefExpr::create(Label, Context),
                             MCConstantExpr::create(Bytes, Context), Context));
  }

  void takeVariable(Reader &In, const NodeTable &Nodes) {
    const auto *Var = Nodes.get<DILocalVariable>(In.take());
    const Entity Variable(Var, Nodes.get<DILocation>(In.take()));
    Described.insert(Variable);
    const bool HoldsThroughout = In.take();
    MCSymbol *End = nullptr;
    In.takeEach([&] {
      MCSymbol *Start = Points[In.take()];
      if (End && End != Start)
        close(Variable, End);
      End = Points[In.take()];
      for (size_t Left = In.take(); Left > 0; --Left)
        Steps.push_back({Variable, takeValue(In, *Var), Start, Left});
    });
    if (!HoldsThroughout)
      return close(Variable, End);
    // The writer looks the scope up by this location.
    Steps.back().Span = 0;
    const_cast<MachineInstr *>(Steps.back().Value)
        ->setDebugLoc(
            DILocation::get(Var->getContext(), 0, 0, Var->getScope(),
                            const_cast<DILocation *>(Variable.second)));
  }

  MachineInstr *takeValue(Reader &In, const DILocalVariable &Var) {
    const auto Kind = static_cast<Operand>(In.take());
    const uint64_t Value = In.takeWide();
    SmallVector<uint64_t, 16> Elements;
    In.takeEach([&] { Elements.push_back(In.takeWide()); });
    const Register Reg =
        Kind == Operand::Absent ? unnumberedRegister() : Register(Value);
    return debugValue(
        Kind == Operand::Constant
            ? MachineOperand::CreateImm(static_cast<int64_t>(Value))
            : MachineOperand::CreateReg(Reg, false),
        Var, Elements);
  }

  /// For this the writer leaves a gap, where it would leave out an undefined
  /// value altogether.
  Register unnumberedRegister() {
    const TargetRegisterInfo &All = *Current->getSubtarget().getRegisterInfo();
    const auto HasNumber = [&](MCRegister Reg) {
      return All.getDwarfRegNum(Reg, false) >= 0;
    };
    for (unsigned Reg = 1; !Unnumbered && Reg < All.getNumRegs(); ++Reg)
      // The writer asks for the register's class.
      if (none_of(All.sub_and_superregs_inclusive(Reg), HasNumber) &&
          any_of(All.regclasses(), [&](auto *It) { return It->contains(Reg); }))
        Unnumbered = Reg;
    return Unnumbered;
  }

  MachineInstr *debugValue(const MachineOperand &Value, const DINode &Var,
                           ArrayRef<uint64_t> Elements) {
    return BuildMI(*Current, DebugLoc(), opcode(TargetOpcode::DBG_VALUE))
        .add(Value)
        .addReg(Register())
        .addMetadata(&Var)
        .addMetadata(DIExpression::get(Var.getContext(), Elements));
  }

  /// An undefined value also keeps the writer from widening a lone range.
  void close(const Entity &Variable, MCSymbol *At) {
    const auto Undefined = MachineOperand::CreateReg(Register(), false);
    Steps.push_back(
        {Variable, debugValue(Undefined, *Variable.first, {}), At, 0});
  }

  /// Takes away LLVM's single location from each stack variable but those
  /// listed.
  void takeHomes(Reader &In) {
    DenseSet<uint32_t> Kept;
    In.takeEach([&] { Kept.insert(In.take()); });
    uint32_t Index = 0;
    erase_if(Current->getVariableDbgInfo(), [&](const auto &Home) {
      if (!Home.inStackSlot() || Kept.contains(Index++))
        return false;
      if (Home.Var->getName().empty() && Home.Var->isDistinct())
        return true;
      // An empty range keeps the variable's entry, which may hide another's.
      if (const Entity Variable(Home.Var, Home.Loc->getInlinedAt());
          Described.insert(Variable).second) {
        const auto Zero = MachineOperand::CreateImm(0);
        Steps.push_back(
            {Variable, debugValue(Zero, *Home.Var, {}), nullptr, 1});
        close(Variable, nullptr);
      }
      return true;
    });
  }

  AsmPrinter &Printer;
  MachineFunction *Current = nullptr;
  Register Unnumbered;
  /// In the order of the request.
  std::vector<MachineInstr *> Code;
  DenseMap<const MachineInstr *, Around> Labels;
  Around Printing;
  std::vector<MCSymbol *> Points;
  /// The points that are inside an instruction.
  std::vector<std::pair<MCSymbol *, const MCExpr *>> Shifted;
  std::vector<Step> Steps;
  DenseSet<Entity> Described;
  CallSites Calls;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
