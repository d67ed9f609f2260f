// Copies the blocks, calls and debug records of a function's IR.
// `src/request/ir.rs` reads them.
#ifndef VARLOC_COPYIR_H
#define VARLOC_COPYIR_H

#include "Tables.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

using BlockNumbers = DenseMap<const BasicBlock *, uint32_t>;

inline BlockNumbers numberBlocks(const Function &F) {
  BlockNumbers Numbers;
  for (const BasicBlock &Block : F)
    Numbers.try_emplace(&Block, Numbers.size());
  return Numbers;
}

class IRCopier {
public:
  IRCopier(Writer &Out, NameTable &Names, NodeTable &Nodes)
      : Out(Out), Names(Names), Nodes(Nodes) {}

  void copy(const Function &F, const BlockNumbers &Blocks) {
    Out.putEach(F.args(), [&](const Argument &Arg) {
      const Type &Kind = *Arg.getType();
      Out.put(Kind.isPointerTy(),
              Kind.isIntegerTy() ? Kind.getIntegerBitWidth() : None,
              Arg.hasPassPointeeByValueCopyAttr() || Arg.hasInRegAttr() ||
                  Arg.hasNestAttr() || Arg.hasSwiftSelfAttr() ||
                  Arg.hasSwiftErrorAttr() ||
                  Arg.hasAttribute(Attribute::SwiftAsync));
    });
    // The blocks are left out if they have no numbers.
    const auto Wanted =
        make_range(Blocks.empty() ? F.end() : F.begin(), F.end());
    Out.putEach(Wanted, [&](const BasicBlock &Block) {
      Out.putEach(successors(&Block),
                  [&](const BasicBlock *To) { Out.put(Blocks.lookup(To)); });
      Out.putEach(Block, [&](const Instruction &I) { instruction(I); });
    });
  }

private:
  enum class Opcode : uint8_t { Other, Phi, Call, IndirectCall, Assembly };
  enum class Class : uint8_t {
    Other,
    Undefined,
    Integer,
    Argument,
    Result,
    Counter,
    ByteOffset,
    PointerCast,
  };

  void instruction(const Instruction &I) {
    Out.putEach(filterDbgVars(I.getDbgRecordRange()),
                [&](const DbgVariableRecord &It) { record(It); });
    Out.put(Nodes.of(I.getDebugLoc().get()));
    const auto *Call = dyn_cast<CallBase>(&I);
    if (!Call)
      Out.put(isa<PHINode>(I) ? Opcode::Phi : Opcode::Other);
    else if (const auto *To = dyn_cast<GlobalValue>(Call->getCalledOperand()))
      Out.put(Opcode::Call, Names.of(*To));
    else
      Out.put(Call->isInlineAsm() ? Opcode::Assembly : Opcode::IndirectCall);
    if (!I.getType()->isVoidTy())
      LastResult = &I;
  }

  void record(const DbgVariableRecord &Record) {
    Out.put(Record.isDbgValue(), Record.isDbgAssign(), Record.hasArgList());
    Out.put(Nodes.of(Record.getVariable()));
    Out.put(Nodes.of(Record.getExpression()));
    Out.put(Nodes.of(Record.getDebugLoc().get()));
    Out.putEach(Record.location_ops(), [&](const Value *It) { identity(It); });
    for (const Value *Operand : Record.location_ops())
      operand(*Operand);
  }

  /// Addresses are only compared, so the output does not depend on them.
  void identity(const Value *V) { Out.putWide(reinterpret_cast<uintptr_t>(V)); }

  void operand(const Value &V) {
    const TypeSize Bits = V.getType()->getPrimitiveSizeInBits();
    Out.put(Bits.isFixed() && Bits.isNonZero() ? Bits.getFixedValue() : None);
    Out.put(&V == LastResult ? Nodes.of(LastResult->getDebugLoc().get())
                             : None);
    const auto *Int = dyn_cast<ConstantInt>(&V);
    const auto *I = dyn_cast<Instruction>(&V);
    if (isa<UndefValue>(V)) {
      Out.put(Class::Undefined);
    } else if (isa<ConstantPointerNull>(V) ||
               (Int && V.getType()->isIntegerTy() &&
                Int->getValue().isSignedIntN(64))) {
      Out.put(Class::Integer);
      Out.putWide(Int ? Int->getSExtValue() : 0);
    } else if (const auto *Arg = dyn_cast<Argument>(&V)) {
      Out.put(Class::Argument, Arg->getArgNo());
    } else if (I) {
      result(*I);
    } else {
      Out.put(Class::Other);
    }
  }

  void result(const Instruction &I) {
    const auto *Sum = dyn_cast<GEPOperator>(&I);
    const auto *Bytes = Sum && Sum->getNumIndices() == 1 &&
                                Sum->getSourceElementType()->isIntegerTy(8)
                            ? dyn_cast<ConstantInt>(Sum->getOperand(1))
                            : nullptr;
    if (Bytes && Bytes->getBitWidth() <= 64) {
      Out.put(Class::ByteOffset);
      identity(Sum->getPointerOperand());
      Out.putWide(Bytes->getSExtValue());
    } else if (isa<PtrToIntInst>(I)) {
      Out.put(Class::PointerCast);
      identity(I.getOperand(0));
    } else if (isa<PHINode>(I) ||
               (isa<BinaryOperator>(I) && isa<PHINode>(I.getOperand(0)))) {
      Out.put(Class::Counter);
    } else {
      Out.put(Class::Result);
    }
  }

  Writer &Out;
  NameTable &Names;
  NodeTable &Nodes;
  const Instruction *LastResult = nullptr;
};

/// Whether only instructions without effects stand between a call and a return.
inline bool precedesReturn(const CallInst &Call) {
  // Blocks that lead in a circle must not be followed for ever.
  constexpr int MaxBranches = 16;
  int Branches = 0;
  for (const Instruction *I = Call.getNextNode(); !isa<ReturnInst>(I);) {
    const auto *Other = dyn_cast<CallBase>(I);
    if (I->isTerminator()) {
      const BasicBlock *Next = I->getParent()->getUniqueSuccessor();
      if (!Next || ++Branches > MaxBranches)
        return isa<UnreachableInst>(I) || Next;
      I = &Next->front();
    } else if (Other ? Other->getIntrinsicID() == Intrinsic::not_intrinsic
                     : I->mayWriteToMemory()) {
      return false;
    } else {
      I = I->getNextNode();
    }
  }
  return true;
}

/// Copies the caller and callee of each call that may become a tail call.
inline void copyTailCalls(Writer &Out, NameTable &Names, const Module &M) {
  std::vector<const CallInst *> Calls;
  for (const Function &F : M)
    for (const BasicBlock &Block : F)
      for (const Instruction &I : Block)
        if (const auto *Call = dyn_cast<CallInst>(&I);
            Call && Call->isTailCall() && !Call->isInlineAsm() &&
            Call->getIntrinsicID() == Intrinsic::not_intrinsic &&
            precedesReturn(*Call))
          Calls.push_back(Call);
  Out.putEach(Calls, [&](const CallInst *Call) {
    const auto *To = dyn_cast<Function>(
        Call->getCalledOperand()->stripPointerCastsAndAliases());
    Out.put(Names.of(*Call->getFunction()));
    Out.put(To ? Names.of(*To) : None);
  });
}

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
