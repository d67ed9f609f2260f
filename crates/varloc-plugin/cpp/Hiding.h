// Hides debug instructions from the passes whose code depends on them. Such a
// pass then does what it would without `-g`.
#ifndef VARLOC_HIDING_H
#define VARLOC_HIDING_H

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {
using namespace llvm;

/// None of these moves code to another block, or renames a debug value's
/// register.
inline bool dependsOnDebugInstructions(const Pass &It) {
  static constexpr StringLiteral Names[] = {
      // AArch64 ends a region at whatever comes just before an unwind rule.
      "postmisched",
      // It counts them in the distance from a sum to its use.
      "x86-fixup-leas",
  };
  const PassInfo *Info = Pass::lookupPassInfo(It.getPassID());
  return Info && is_contained(Names, Info->getPassArgument());
}

/// While this exists, the function has no debug instructions. Each then goes
/// back behind the instruction that it followed, wherever that has moved.
class Hidden : MachineFunction::Delegate {
public:
  explicit Hidden(MachineFunction &MF) : MF(MF) {
    for (MachineBasicBlock &Block : MF)
      for (MachineInstr &MI : make_early_inc_range(Block))
        if (MI.isDebugInstr()) {
          const void *Key = before(MI);
          Runs[Key].push_back(MI.removeFromParent());
        }
    MF.setDelegate(this);
  }

  Hidden(const Hidden &) = delete;

  ~Hidden() override {
    MF.resetDelegate(this);
    for (MachineBasicBlock &Block : MF) {
      auto Next = Block.begin();
      for (const void *Key = &Block;; Key = &*Next++) {
        if (const auto Run = Runs.find(Key); Run != Runs.end())
          Block.insert(Next, Run->second.begin(), Run->second.end());
        if (Next == Block.end())
          break;
      }
    }
  }

private:
  /// The bundle before an instruction, or else its block.
  static const void *before(const MachineInstr &MI) {
    if (const MachineInstr *Previous = MI.getPrevNode())
      return &*getBundleStart(Previous->getIterator());
    return MI.getParent();
  }

  void MF_HandleInsertion(MachineInstr &) override {}

  void MF_HandleRemoval(MachineInstr &MI) override {
    const auto Own = Runs.find(&MI);
    if (Own == Runs.end())
      return;
    const auto Moved = std::move(Own->second);
    Runs.erase(Own);
    append_range(Runs[before(MI)], Moved);
  }

  MachineFunction &MF;
  DenseMap<const void *, SmallVector<MachineInstr *, 2>> Runs;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
