// Keeps the records in a loop from changing what strength reduction makes of
// it.
#ifndef VARLOC_COUNTERS_H
#define VARLOC_COUNTERS_H

#include "llvm/Analysis/IVUsers.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopPass.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Instructions.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {
using namespace llvm;

/// Strength reduction analyzes the operands of a loop's records, and then
/// reuses any value that it has analyzed in place of a new one. So while this
/// exists, it passes over the records of values that it has not met already.
/// Those are no counters, and have no need of its rewriting.
class Unanalyzed {
public:
  Unanalyzed(const Loop &L, ScalarEvolution &Evolution) {
    const auto IsNew = [&](Value *V) {
      return isa_and_nonnull<Instruction>(V) && !isa<LoadInst, CallInst>(V) &&
             Evolution.isSCEVable(V->getType()) &&
             !Evolution.getExistingSCEV(V);
    };
    for (BasicBlock *Block : L.blocks())
      for (Instruction &I : *Block)
        for (DbgVariableRecord &It : filterDbgVars(I.getDbgRecordRange()))
          if (!It.isDbgDeclare() && any_of(It.location_ops(), IsNew))
            Hidden.push_back({&It, It.getExpression(),
                              std::exchange(It.Type, Kind::Declare)});
  }

  Unanalyzed(const Unanalyzed &) = delete;

  ~Unanalyzed() {
    for (const auto &[Record, Expr, Type] : Hidden) {
      Record->Type = Type;
      // It has been salvaged as an address.
      if (Record->getExpression() != Expr)
        Record->setKillLocation();
    }
  }

private:
  using Kind = DbgVariableRecord::LocationType;

  struct Saved {
    DbgVariableRecord *Record;
    const DIExpression *Expr;
    Kind Type;
  };

  SmallVector<Saved> Hidden;
};

/// Runs next to strength reduction, on the same loop and the same analyses.
class LoopStep : public LoopPass {
public:
  using Action = std::function<void(Loop &, ScalarEvolution &)>;

  LoopStep(char &ID, Action Run) : LoopPass(ID), Run(std::move(Run)) {}

  StringRef getPassName() const override { return "varloc"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<ScalarEvolutionWrapperPass>();
    Usage.addRequired<IVUsersWrapperPass>();
    Usage.setPreservesAll();
  }

  bool runOnLoop(Loop *L, LPPassManager &) override {
    Run(*L, getAnalysis<ScalarEvolutionWrapperPass>().getSE());
    return false;
  }

private:
  Action Run;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
