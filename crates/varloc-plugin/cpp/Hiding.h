// Hides debug instructions from the passes whose code depends on them. Such a
// pass then does what it would without `-g`.
#ifndef VARLOC_HIDING_H
#define VARLOC_HIDING_H

#include "llvm/ADT/StringSwitch.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/TargetParser/Triple.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {
using namespace llvm;

/// What keeps a pass from heeding debug instructions.
enum class Remedy : uint8_t {
  NoneNeeded,
  /// Strength reduction sees only the records of values that it knows.
  KeepUnanalyzed,
  /// For a pass that moves no code to another block, and renames no register.
  Hide,
  /// They come last among the uses of each register.
  UseLast,
  /// No watch lends its location to code that is sunk.
  LendLocations,
  /// Nor does one part an instruction from the compare after it.
  PassCompares,
};

inline Remedy remedyFor(const Pass &It, const Triple &Machine) {
  const PassInfo *Info = Pass::lookupPassInfo(It.getPassID());
  const bool IsARM = Machine.isARM() || Machine.isThumb();
  return StringSwitch<Remedy>(Info ? Info->getPassArgument() : "")
      .Case("loop-reduce", Remedy::KeepUnanalyzed)
      // A region ends at whatever comes just before an unwind rule.
      .Case("postmisched", Remedy::Hide)
      // It counts them as cycles. On other machines it renames registers.
      .Case("post-RA-sched", IsARM ? Remedy::Hide : Remedy::NoneNeeded)
      // It counts them in the distance from a sum to its use.
      .Case("x86-fixup-leas", Remedy::Hide)
      // It counts them in the size of a block, and takes their registers for
      // live.
      .Case("machine-outliner", Remedy::Hide)
      // It looks at a product's first use of any kind.
      .Case("aarch64-postlegalizer-combiner", Remedy::UseLast)
      // ARM keeps a subtraction only if its compare is the very next
      // instruction.
      .Case("machine-sink",
            IsARM ? Remedy::PassCompares : Remedy::LendLocations)
      .Case("postra-machine-sink", Remedy::LendLocations)
      .Default(Remedy::NoneNeeded);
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

  void MF_HandleInsertion(MachineInstr &MI) override {
    if (MI.isCall() || MI.isReturn())
      Outlined.insert(&MI);
  }

  void MF_HandleRemoval(MachineInstr &MI) override {
    // Those within outlined code have no moment left at which they are true.
    if (Outlined.contains(before(MI)))
      erase_if(Runs[before(MI)], [](MachineInstr *It) {
        if (It->isDebugValue())
          It->setDebugValueUndef();
        return It->isDebugPHI();
      });
    const auto Own = Runs.find(&MI);
    if (Own == Runs.end())
      return;
    const auto Moved = std::move(Own->second);
    Runs.erase(Own);
    append_range(Runs[before(MI)], Moved);
  }

  MachineFunction &MF;
  DenseMap<const void *, SmallVector<MachineInstr *, 2>> Runs;
  /// The calls that take the place of the code after them.
  SmallPtrSet<const void *, 4> Outlined;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
