// Copies a machine function. `src/request/machine.rs` reads it.
#ifndef VARLOC_COPYMACHINE_H
#define VARLOC_COPYMACHINE_H

#include "CopyIR.h"
#include "Handover.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

class MachineCopier {
public:
  MachineCopier(Writer &Out, NameTable &Names, Traces &Kept,
                const MachineFunction &MF)
      : Out(Out), Names(Names), Kept(Kept), Nodes(Kept.Nodes), MF(MF),
        Opcodes(*MF.getSubtarget().getInstrInfo()),
        Registers(*MF.getSubtarget().getRegisterInfo()),
        Positions(MF.getNumBlockIDs()) {
    uint32_t Position = 0;
    for (const MachineBasicBlock &Block : MF)
      Positions[Block.getNumber()] = Position++;
  }

  void copy(const BlockNumbers &Sources) {
    const Function &F = MF.getFunction();
    Out.put(Names.of(F));
    Out.put(Names.attributesOf(F), Nodes.of(F.getSubprogram()),
            MF.exposesReturnsTwice(), MF.useDebugInstrRef());
    Out.putEach(MF.getRegInfo().liveins(),
                [&](const auto &Pair) { Out.put(Pair.first.id()); });
    frame();
    Out.putEach(MF.DebugValueSubstitutions, [&](const auto &It) {
      Out.put(It.Src.first, It.Src.second, It.Dest.first, It.Dest.second,
              It.Subreg);
    });
    Out.putEach(MF, [&](const MachineBasicBlock &Block) {
      Out.put(Sources.lookup_or(Block.getBasicBlock(), None), Block.isEHPad(),
              Block.isBeginSection(),
              Kept.Blocks.lookup_or(Block.getBasicBlock(), None));
      Out.putEach(Block.successors(), [&](const MachineBasicBlock *To) {
        Out.put(Positions[To->getNumber()]);
      });
      Out.putEach(Block.liveins_dbg(),
                  [&](const auto &It) { Out.put(It.PhysReg.id()); });
      Out.putEach(Block.instrs(),
                  [&](const MachineInstr &MI) { instruction(MI); });
    });
    Out.putEach(Arguments, [&](const auto &It) {
      Out.put(It.first, It.second.ArgNo, It.second.Reg.id());
    });
    Out.putEach(Named, [&](const GlobalValue *It) { Out.put(Names.of(*It)); });
  }

private:
  enum class Tag : uint8_t {
    Other,
    Register,
    Immediate,
    Typed,
    Block,
    Global,
    Function,
    External,
    Mask,
    CustomMask,
    Node,
    Object,
    Reference,
  };
  enum class Base : uint8_t { Unknown, Object, Stack, Value, Constant };

  /// Fixed objects have negative indices.
  uint32_t object(int Index) const {
    return Index - MF.getFrameInfo().getObjectIndexBegin();
  }

  void frame() {
    const MachineFrameInfo &Frame = MF.getFrameInfo();
    Out.putWide(Frame.getStackSize());
    Out.putWide(Frame.getMaxAlign().value());
    Out.put(Frame.hasOpaqueSPAdjustment(), Frame.hasTailCall());
    const auto Indices =
        seq(Frame.getObjectIndexBegin(), Frame.getObjectIndexEnd());
    Out.putEach(Indices, [&](int Index) {
      const bool IsPlaced = !Frame.isDeadObjectIndex(Index);
      Out.put(IsPlaced);
      if (!IsPlaced)
        return;
      Out.put(Frame.isFixedObjectIndex(Index),
              Frame.getStackID(Index) != TargetStackID::Default,
              Frame.isSpillSlotObjectIndex(Index),
              Frame.isVariableSizedObjectIndex(Index),
              Frame.isImmutableObjectIndex(Index),
              Frame.isAliasedObjectIndex(Index));
      Out.putWide(Frame.getObjectOffset(Index));
      Out.putWide(Frame.getObjectSize(Index));
    });
    Out.putEach(Frame.getCalleeSavedInfo(), [&](const CalleeSavedInfo &It) {
      Out.put(It.isSpilledToReg() ? None : object(It.getFrameIdx()),
              It.getReg().id());
    });
    Out.putEach(MF.getInStackSlotVariableDbgInfo(), [&](const auto &Home) {
      Out.put(object(Home.getStackSlot()), Nodes.of(Home.Var));
      Out.put(Nodes.of(Home.Expr));
      Out.put(Nodes.of(Home.Loc));
    });
  }

  void instruction(const MachineInstr &MI) {
    if (MI.isCall())
      if (const auto Known = MF.getCallSitesInfo().find(&MI);
          Known != MF.getCallSitesInfo().end())
        for (const auto &It : Known->second.ArgRegPairs)
          Arguments.emplace_back(Count, It);
    ++Count;
    const auto Bit = [](bool IsSet, int At) { return IsSet ? 1U << At : 0; };
    const DILocation *At = MI.getDebugLoc().get();
    const auto Position = Kept.Positions.lookup_or(
        At, Traces::Position{None, MI.getDebugLoc().get()});
    Out.put(Names.of(Opcodes.getName(MI.getOpcode())),
            Bit(MI.getFlag(MachineInstr::FrameSetup), 0) |
                Bit(MI.getFlag(MachineInstr::FrameDestroy), 1) |
                Bit(MI.isBundled() && !MI.isInsideBundle(), 2) |
                Bit(MI.isInsideBundle(), 3) | Bit(MI.isMetaInstruction(), 4) |
                Bit(MI.isDebugInstr(), 5),
            Nodes.of(Position.Original), MI.peekDebugInstrNum(),
            Position.Number);
    Out.putEach(MI.operands(),
                [&](const MachineOperand &It) { operand(MI, It); });
    Out.putEach(MI.memoperands(),
                [&](const MachineMemOperand *It) { access(*It); });
  }

  void operand(const MachineInstr &MI, const MachineOperand &It) {
    switch (It.getType()) {
    case MachineOperand::MO_Register:
      return Out.put(Tag::Register, It.getReg().id(), It.isDef(),
                     It.isImplicit());
    case MachineOperand::MO_Immediate:
      Out.put(Tag::Immediate);
      return Out.putWide(It.getImm());
    case MachineOperand::MO_CImmediate:
      return typed(It.getCImm()->getValue());
    case MachineOperand::MO_FPImmediate:
      return typed(It.getFPImm()->getValueAPF().bitcastToAPInt());
    case MachineOperand::MO_MachineBasicBlock:
      if (It.getMBB()->getNumber() < 0)
        break;
      return Out.put(Tag::Block, Positions[It.getMBB()->getNumber()]);
    case MachineOperand::MO_GlobalAddress:
      return global(MI, *It.getGlobal());
    case MachineOperand::MO_ConstantPoolIndex:
      if (const GlobalValue *Global = pooled(It.getIndex()))
        Named.insert(Global);
      break;
    case MachineOperand::MO_ExternalSymbol:
      Out.put(Tag::External);
      return putEscaped(Out, It.getSymbolName());
    case MachineOperand::MO_RegisterMask:
      return mask(It);
    case MachineOperand::MO_Metadata:
      return Out.put(Tag::Node, Nodes.of(It.getMetadata()));
    case MachineOperand::MO_FrameIndex:
      return Out.put(Tag::Object, object(It.getIndex()));
    case MachineOperand::MO_DbgInstrRef:
      return Out.put(Tag::Reference, It.getInstrRefInstrIndex(),
                     It.getInstrRefOpIndex());
    default:
      break;
    }
    Out.put(Tag::Other);
  }

  void typed(const APInt &Bits) {
    Out.put(Tag::Typed);
    Out.putText("i" + utostr(Bits.getBitWidth()) + " " +
                toString(Bits, 10, /*Signed=*/Bits.getBitWidth() > 1));
  }

  /// The global whose address is in an entry of the constant pool. A target's
  /// own kind of entry gives it away only in print, ahead of any brackets.
  const GlobalValue *pooled(unsigned Index) const {
    const auto &Pool = MF.getConstantPool()->getConstants();
    // ARM numbers the copies of entries from there on.
    if (Index >= Pool.size())
      return nullptr;
    const MachineConstantPoolEntry &Entry = Pool[Index];
    if (!Entry.isMachineConstantPoolEntry())
      return dyn_cast<GlobalValue>(Entry.Val.ConstVal);
    std::string Text;
    raw_string_ostream(Text) << *Entry.Val.MachineCPVal;
    return MF.getFunction().getParent()->getNamedValue(
        StringRef(Text).take_until(
            [](char It) { return It == '(' || It == '-'; }));
  }

  void global(const MachineInstr &MI, const GlobalValue &Global) {
    if (!MI.isDebugInstr())
      Named.insert(&Global);
    const auto *Callee = MI.isCall() ? dyn_cast<Function>(&Global) : nullptr;
    Out.put(Callee ? Tag::Function : Tag::Global, Names.of(Global));
    if (Callee)
      Out.put(Names.attributesOf(*Callee), !Callee->isDeclaration());
  }

  void mask(const MachineOperand &It) {
    const ArrayRef<const uint32_t *> Known = Registers.getRegMasks();
    if (const auto *Found = find(Known, It.getRegMask());
        Found != Known.end()) {
      Out.put(Tag::Mask);
      return Out.putText(
          StringRef(Registers.getRegMaskNames()[Found - Known.begin()])
              .lower());
    }
    std::string Preserved;
    for (const unsigned Reg : seq(1U, Registers.getNumRegs()))
      if (!It.clobbersPhysReg(Reg))
        Preserved += StringRef(Registers.getName(Reg)).lower() + ",";
    Out.put(Tag::CustomMask);
    Out.putText(Preserved);
  }

  void access(const MachineMemOperand &It) {
    const LocationSize Size = It.getSize();
    const bool HasSize = Size.hasValue() && !Size.isScalable();
    Out.put(It.isLoad(), It.isStore(), It.isVolatile(), It.isAtomic(),
            HasSize && Size.getValue().getFixedValue() < None
                ? Size.getValue().getFixedValue()
                : None);
    Out.putWide(It.getOffset());
    const PseudoSourceValue *Pseudo = It.getPseudoValue();
    if (!Pseudo)
      Out.put(It.getValue() ? Base::Value : Base::Unknown);
    else if (const auto *Slot = dyn_cast<FixedStackPseudoSourceValue>(Pseudo))
      Out.put(Base::Object, object(Slot->getFrameIndex()));
    else if (Pseudo->isGOT() || Pseudo->isJumpTable() ||
             Pseudo->isConstantPool())
      Out.put(Base::Constant);
    else
      Out.put(Pseudo->isStack() ? Base::Stack : Base::Unknown);
  }

  Writer &Out;
  NameTable &Names;
  const Traces &Kept;
  NodeTable &Nodes;
  const MachineFunction &MF;
  const TargetInstrInfo &Opcodes;
  const TargetRegisterInfo &Registers;
  /// Of each block in the layout, by its number.
  std::vector<uint32_t> Positions;
  uint32_t Count = 0;
  /// The globals that the code refers to.
  SmallSetVector<const GlobalValue *, 8> Named;
  /// By the position of the call.
  std::vector<std::pair<uint32_t, MachineFunction::ArgRegPair>> Arguments;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
