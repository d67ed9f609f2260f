// Keeps marks, hints and watches true through the passes that would drop or
// misdirect them in ways that the finished code does not show.
#ifndef VARLOC_GUARDS_H
#define VARLOC_GUARDS_H

#include "Marks.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/ValueHandle.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// A pass that copies a loop sends each use after the loop to the right copy,
/// but leaves a record with the first. So a record outside a loop may name a
/// value inside only if a phi is yet to be made that both will share.
inline void closeLoops(Function &F, const LoopInfo &Loops, bool HasPhis) {
  if (Loops.empty())
    return;
  forEachRecord(F, [&](DbgVariableRecord &Record) {
    const auto Strays = [&](const Value *V) {
      const auto *I = dyn_cast_or_null<Instruction>(V);
      const BasicBlock *Block = Record.getParent();
      const Loop *Own = I && I->getParent() != Block
                            ? Loops.getLoopFor(I->getParent())
                            : nullptr;
      return Own && !Own->contains(Block) &&
             (HasPhis || !Own->getUniqueExitBlock() ||
              !Marker::isUsedOutside(*I, *Own));
    };
    if (any_of(Record.location_ops(), Strays))
      Record.setKillLocation();
  });
}

/// Aggressive dead code elimination drops the records of each scope that has no
/// live instruction. While this exists, one such instruction is in them all.
class LiveScopes {
public:
  explicit LiveScopes(Function &F) {
    const auto All = instructions(F);
    const auto Found = find_if(All, [](const Instruction &I) {
      return isa<ReturnInst, UnreachableInst, StoreInst>(I);
    });
    if (Found == All.end())
      return;
    Live = &*Found;
    DILocation *Chain = Own = Live->getDebugLoc().get();
    SmallPtrSet<const DILocalScope *, 32> Seen;
    forEachRecord(F, [&](const DbgVariableRecord &It) {
      DILocalScope *Scope = It.getDebugLoc()->getScope();
      if ((isMark(It) || isTagged(It)) && Seen.insert(Scope).second)
        Chain = DILocation::get(F.getContext(), 0, 0, Scope, Chain);
    });
    Live->setDebugLoc(Chain);
  }

  LiveScopes(const LiveScopes &) = delete;

  ~LiveScopes() {
    if (Live)
      Live->setDebugLoc(Own);
  }

private:
  Instruction *Live = nullptr;
  DILocation *Own = nullptr;
};

/// Where instruction combining folds an operation into a phi, it gives the old
/// phi's records to the new one. When this ends, such records have no value.
class Phis {
public:
  explicit Phis(Function &F) {
    for (BasicBlock &Block : F)
      for (PHINode &Phi : Block.phis())
        Old.emplace_back(&Phi, &Block);
  }

  Phis(const Phis &) = delete;

  ~Phis() {
    SmallPtrSet<const Value *, 32> Survivors;
    SmallSetVector<BasicBlock *, 4> Changed;
    for (const auto &[Phi, Block] : Old)
      if (Phi)
        Survivors.insert(Phi);
      else if (Block)
        Changed.insert(cast<BasicBlock>(Block));
    for (BasicBlock *Block : Changed)
      for (PHINode &Phi : Block->phis())
        if (!Survivors.contains(&Phi)) {
          SmallVector<DbgVariableRecord *> Records;
          findDbgValues(&Phi, Records);
          for (DbgVariableRecord *It : Records)
            if (isMark(*It) || isTagged(*It))
              It->setKillLocation();
        }
  }

private:
  SmallVector<std::pair<WeakVH, WeakVH>, 16> Old;
};

/// Strength reduction rewrites an expression rightly only if it names its
/// operands.
inline void nameOperands(Function &F) {
  forEachRecord(F, [](DbgVariableRecord &Record) {
    const DIExpression *Expr = Record.getExpression();
    if (Expr->getNumElements() > 0 && Record.isDbgValue() &&
        !Record.hasArgList() &&
        isa_and_nonnull<PHINode, BinaryOperator, CastInst, GetElementPtrInst>(
            Record.getValue()) &&
        (isTagged(Record) || isMark(Record))) {
      auto *Operand = ValueAsMetadata::get(Record.getValue());
      Record.setRawLocation(DIArgList::get(Expr->getContext(), Operand));
      Record.setExpression(const_cast<DIExpression *>(
          DIExpression::convertToVariadicExpression(Expr)));
    }
  });
}

inline bool isWatchVariable(const DILocalVariable &Var) {
  return Var.isDistinct() && Var.getName().empty() && Var.getType() &&
         Var.getType()->getName() == MarkName;
}

inline bool isAnyWatch(const MachineInstr &MI) {
  return MI.isDebugValueLike() && isWatchVariable(*MI.getDebugVariable());
}

/// One that names a place, and not an instruction.
inline bool isWatch(const MachineInstr &MI) {
  return MI.isDebugValue() && isAnyWatch(MI);
}

/// The register that a watch names, if the instruction is one.
inline Register watchedIn(const MachineInstr &MI) {
  return isWatch(MI) && MI.isNonListDebugValue() &&
                 MI.getDebugOperand(0).isReg()
             ? MI.getDebugOperand(0).getReg()
             : Register();
}

/// A scheduler keeps a record behind the instruction that it follows, and
/// instruction selection may even put it ahead of its value. So this puts each
/// watch just behind what defines its register.
inline void attachWatches(MachineBasicBlock &Block) {
  const MachineRegisterInfo &Registers = Block.getParent()->getRegInfo();
  SmallVector<MachineInstr *> Watches;
  for (MachineInstr &MI : Block)
    if (watchedIn(MI).isVirtual())
      Watches.push_back(&MI);
  for (MachineInstr *Watch : reverse(Watches)) {
    MachineInstr *Def = Registers.getUniqueVRegDef(watchedIn(*Watch));
    if (Def && Def->getParent() == &Block && !Def->isPHI() &&
        !Def->isTerminator() && !Def->isBundled())
      Block.insertAfter(Def, Watch->removeFromParent());
  }
  // Code is sunk past a block's first labels only if no record is ahead of
  // them.
  const auto First = Block.getFirstNonPHI();
  const auto Label = skipDebugInstructionsForward(First, Block.end());
  if (Label != First && Label != Block.end() && Label->isEHLabel() &&
      std::all_of(First, Label, isAnyWatch))
    Block.insert(First, Label->removeFromParent());
}

/// Code that is sunk into a block merges its location with that of whatever is
/// first there. A watch's own would take it out of its scope, so each that
/// leads a block has that of the code behind it for now.
inline void lendLocations(MachineBasicBlock &Block) {
  const auto First = Block.SkipPHIsAndLabels(Block.begin());
  const auto Code = skipDebugInstructionsForward(First, Block.end());
  const auto Located = std::find_if(Code, Block.end(), [](const auto &MI) {
    return !MI.isDebugInstr() && MI.getDebugLoc();
  });
  if (Code != First && Located != Block.end() && isAnyWatch(*First))
    First->setDebugLoc(Located->getDebugLoc());
}

inline void restoreLocations(MachineBasicBlock &Block) {
  DISubprogram *Own = Block.getParent()->getFunction().getSubprogram();
  for (MachineInstr &MI : Block)
    if (isAnyWatch(MI) &&
        (MI.getDebugLoc().getLine() != 0 ||
         MI.getDebugLoc().getScope() != Own || MI.getDebugLoc().getInlinedAt()))
      MI.setDebugLoc(DILocation::get(Own->getContext(), 0, 0, Own));
}

/// Leaves no watch between a compare and what may come to stand before it.
/// `attachWatches` undoes this, but for watches that have a value nowhere.
inline void moveWatchesPastCompares(MachineFunction &MF) {
  DenseSet<unsigned> Valued;
  for (const MachineBasicBlock &Block : MF)
    for (const MachineInstr &MI : Block)
      if (isAnyWatch(MI) && !MI.isUndefDebugValue())
        Valued.insert(MI.getDebugVariable()->getLine());
  const MachineRegisterInfo &Registers = MF.getRegInfo();
  const auto MayMove = [&](const MachineInstr &MI) {
    const Register Reg = watchedIn(MI);
    const auto *Def =
        Reg.isVirtual() ? Registers.getUniqueVRegDef(Reg) : nullptr;
    return (Def && Def->getParent() == MI.getParent() && !Def->isPHI()) ||
           !Valued.contains(MI.getDebugVariable()->getLine());
  };
  for (MachineBasicBlock &Block : MF) {
    MachineInstr *Last = nullptr;
    bool IsNext = false;
    for (MachineInstr &MI : make_early_inc_range(reverse(Block)))
      if (!MI.isDebugInstr()) {
        IsNext = MI.isCompare() && !MI.isTerminator();
        Last = IsNext && !Last ? &MI : Last;
      } else if (Last && isWatch(MI) && (IsNext || MayMove(MI))) {
        Block.insertAfter(Last, MI.removeFromParent());
      }
  }
}

/// Where the back end merges equal computations, their watches gather in one
/// place, and would be copied with it. One of them is enough.
inline void dropRepeatedWatches(MachineBasicBlock &Block) {
  SmallDenseMap<unsigned, const MachineInstr *, 8> Last;
  for (MachineInstr &MI : make_early_inc_range(Block)) {
    if (!MI.isDebugInstr())
      Last.clear();
    if (!isAnyWatch(MI) || MI.isUndefDebugValue())
      continue;
    const MachineInstr *&Other = Last[MI.getDebugVariable()->getLine()];
    const auto IsSame = [](const MachineOperand &A, const MachineOperand &B) {
      return (A.isMetadata() && isa<DILocalVariable>(A.getMetadata())) ||
             A.isIdenticalTo(B);
    };
    if (Other && Other->getOpcode() == MI.getOpcode() &&
        equal(Other->operands(), MI.operands(), IsSame))
      MI.eraseFromParent();
    else
      Other = &MI;
  }
}

/// On a watch, which has no other use for it: the instruction before it defines
/// its register.
constexpr auto Attached = MachineInstr::IsExact;

/// The same after register allocation. Copy propagation may delete a copy and
/// leave the watches of its result, so those go back to its source. varloc
/// follows the copies that stay.
inline void reattachWatches(MachineBasicBlock &Block) {
  constexpr unsigned MaxDistance = 128;
  const TargetRegisterInfo *Registers =
      Block.getParent()->getSubtarget().getRegisterInfo();
  bool IsAtStart = true;
  for (MachineInstr &Watch : make_early_inc_range(Block)) {
    IsAtStart &= Watch.isMetaInstruction();
    Register Own = watchedIn(Watch);
    if (IsAtStart || !Own.isPhysical())
      continue;
    MachineInstr *After = &Watch;
    for (unsigned Left = MaxDistance; Left > 0 && After->getPrevNode();
         --Left) {
      MachineInstr &At = *After->getPrevNode();
      if (At.isCopy() && At.getOperand(0).getReg() == Own &&
          At.getOperand(1).getReg().isPhysical() && !At.isBundled())
        Own = At.getOperand(1).getReg();
      else if (At.isDebugValue()
                   ? At.getDebugVariable() == Watch.getDebugVariable() &&
                         At.getDebugExpression() == Watch.getDebugExpression()
                   : At.isBundled() || At.isPosition() ||
                         At.modifiesRegister(Own, Registers))
        break;
      After = &At;
    }
    if (After != &Watch) {
      Watch.getDebugOperand(0).setReg(Own);
      Block.insert(After, Watch.removeFromParent());
    }
    const MachineInstr *Def = Watch.getPrevNode();
    if (Def && !Def->isTransient() && Def->modifiesRegister(Own, Registers))
      Watch.setFlag(Attached);
  }
  dropRepeatedWatches(Block);
}

/// LLVM puts the prologue ahead of all records but those of parameters. This
/// moves the watch of an argument back to the start.
inline void hoistArgumentWatches(MachineBasicBlock &Entry) {
  const TargetRegisterInfo *Registers =
      Entry.getParent()->getSubtarget().getRegisterInfo();
  const auto IsPrologue = [](const MachineInstr &It) {
    return It.getFlag(MachineInstr::FrameSetup) || It.isCFIInstruction();
  };
  const auto Start = Entry.getFirstNonDebugInstr();
  const auto First = std::find_if_not(Start, Entry.end(), IsPrologue);
  if (!Entry.pred_empty() || First == Start)
    return;
  SmallVector<MachineInstr *> Moved;
  for (MachineInstr &MI :
       make_range(First, skipDebugInstructionsForward(First, Entry.end()))) {
    const auto IsUntouched = [&](const MachineOperand &It) {
      return It.isReg()
                 ? !It.getReg() || std::none_of(Start, First,
                                                [&](const MachineInstr &Other) {
                                                  return Other.modifiesRegister(
                                                      It.getReg(), Registers);
                                                })
                 : !It.isFI();
    };
    if ((MI.isDebugPHI() || isAnyWatch(MI)) &&
        all_of(MI.operands(), IsUntouched))
      Moved.push_back(&MI);
    else if (MI.isDebugPHI())
      return;
  }
  for (MachineInstr *MI : Moved)
    Entry.insert(Start, MI->removeFromParent());
}

/// Ends each watch whose defining instruction has gone, as when a load was
/// merged into a later one. It may have been merged into an earlier one too.
inline void dropDetachedWatches(MachineBasicBlock &Block) {
  constexpr unsigned MaxDistance = 16;
  const TargetRegisterInfo *Registers =
      Block.getParent()->getSubtarget().getRegisterInfo();
  SmallVector<const MachineInstr *, 32> Code;
  for (MachineInstr &MI : Block.instrs()) {
    if (!MI.isMetaInstruction())
      Code.push_back(&MI);
    const Register Own = MI.getFlag(Attached) ? watchedIn(MI) : Register();
    if (!Own)
      continue;
    const auto Near = reverse(ArrayRef(Code).take_back(MaxDistance));
    const auto Def = find_if(Near, [&](const MachineInstr *It) {
      return It->modifiesRegister(Own, Registers);
    });
    if (Def == Near.end() ||
        (Def != Near.begin() && (*Def)->getNumMemOperands() < 2))
      MI.setDebugValueUndef();
  }
}

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
