// Puts varloc into each pipeline of the optimizer.
#ifndef VARLOC_OPTIMIZER_H
#define VARLOC_OPTIMIZER_H

#include "Drops.h"
#include "Guards.h"
#include "Session.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Process.h"
#include <map>
#include <sys/mman.h>

// A compiler that lacks one of these back ends has no use for it.
#define VARLOC_BACK_ENDS(EACH) EACH(X86) EACH(AArch64) EACH(ARM) EACH(RISCV)
#define VARLOC_DECLARE(NAME)                                                   \
  extern "C" LLVM_ATTRIBUTE_WEAK LLVM_ATTRIBUTE_VISIBILITY_DEFAULT void        \
  LLVMInitialize##NAME##TargetInfo();                                          \
  extern "C" LLVM_ATTRIBUTE_WEAK LLVM_ATTRIBUTE_VISIBILITY_DEFAULT void        \
  LLVMInitialize##NAME##TargetMC();                                            \
  extern "C" LLVM_ATTRIBUTE_WEAK LLVM_ATTRIBUTE_VISIBILITY_DEFAULT void        \
  LLVMInitialize##NAME##Target();
VARLOC_BACK_ENDS(VARLOC_DECLARE)

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// Watches the passes of one pipeline.
class Optimizer {
public:
  static void watch(PassBuilder &Builder) {
    PassInstrumentationCallbacks *Hooks =
        Builder.getPassInstrumentationCallbacks();
    Watched = &Builder;
    if (!Hooks)
      return;
    const auto Self = std::make_shared<Optimizer>();
    Builder.registerAnalysisRegistrationCallback(
        [=](FunctionAnalysisManager &It) { Self->Analyses = &It; });
    Builder.registerFullLinkTimeOptimizationEarlyEPCallback(
        [=](ModulePassManager &, OptimizationLevel) { Self->IsLinked = true; });
    Builder.registerPipelineEarlySimplificationEPCallback(
        [=](ModulePassManager &, OptimizationLevel, ThinOrFullLTOPhase Phase) {
          Self->IsLinked |= Phase == ThinOrFullLTOPhase::ThinLTOPostLink;
        });
    // Plain records say each assignment just once.
    Hooks->registerShouldRunOptionalPassCallback(
        [=](StringRef Pass, const Any &Unit) {
          const auto *M = any_cast<const Module *>(&Unit);
          return !M || Pass != "AssignmentTrackingPass" || !Self->takes(**M);
        });
    Hooks->registerBeforeNonSkippedPassCallback(
        [=](StringRef Pass, const Any &Unit) {
          if (Pass == "LoopVectorizePass" || Pass == "LoopUnrollPass")
            Self->close(function(Unit), false);
          else if (Pass == "ADCEPass" && Self->mayHaveMarks())
            Self->Kept.emplace(function(Unit));
          else if (Pass == "InstCombinePass" && Self->mayHaveMarks())
            Self->Joins.emplace(function(Unit));
        });
    Hooks->registerAfterPassCallback(
        [=](StringRef Pass, const Any &Unit, const PreservedAnalyses &) {
          Self->Kept.reset();
          Self->Joins.reset();
          if (Pass == "SROAPass" || Pass == "PromotePass")
            Self->mark(function(Unit));
          else if (Pass == "LCSSAPass")
            Self->close(function(Unit), true);
        },
        /*ToFront=*/true);
    if (Drops *All = Drops::get())
      All->watch(*Hooks);
  }

  /// For a pipeline that may have been started before the plugin was loaded.
  static void watchOnce(PassBuilder &Builder) {
    if (Watched != &Builder)
      watch(Builder);
  }

  /// LLVM has no hook for every pipeline, but each calls one virtual function
  /// of its target machine. Most compilers load no pass plugins, so this takes
  /// that function's place.
  static void install() {
#define VARLOC_START(NAME)                                                     \
  if (LLVMInitialize##NAME##TargetInfo && LLVMInitialize##NAME##TargetMC &&    \
      LLVMInitialize##NAME##Target) {                                          \
    LLVMInitialize##NAME##TargetInfo();                                        \
    LLVMInitialize##NAME##TargetMC();                                          \
    LLVMInitialize##NAME##Target();                                            \
  }
    VARLOC_BACK_ENDS(VARLOC_START)
    for (const Target &Each : TargetRegistry::targets()) {
      const auto Architecture = Triple::getArchTypeForLLVMName(Each.getName());
      const Triple Plain(Triple::getArchTypeName(Architecture) + "-linux-gnu");
      if (Architecture != Triple::UnknownArch &&
          Plain.getArch() != Triple::aarch64_32 &&
          (Plain.isX86_64() || Plain.isAArch64() || Plain.isARM() ||
           Plain.isRISCV()))
        intercept(std::unique_ptr<TargetMachine>(
            Each.createTargetMachine(Plain, "", "", {}, std::nullopt)));
    }
  }

private:
  using Method = void (*)(TargetMachine *, PassBuilder &);

  /// In the Itanium ABI, a pointer to a virtual member holds its offset, and
  /// may
  /// have its lowest bit set.
  static Method *slotOf(const TargetMachine &TM) {
    const auto Member = &TargetMachine::registerPassBuilderCallbacks;
    uintptr_t Offset = 0;
    std::memcpy(&Offset, &Member, sizeof Offset);
    return reinterpret_cast<Method *>(*reinterpret_cast<char *const *>(&TM) +
                                      (Offset & ~uintptr_t{1}));
  }

  static void intercept(const std::unique_ptr<TargetMachine> &TM) {
    Method *Slot = TM ? slotOf(*TM) : nullptr;
    if (!Slot || !originals().try_emplace(Slot, *Slot).second)
      return;
    const size_t Bytes = sys::Process::getPageSizeEstimate();
    char *Page = reinterpret_cast<char *>(Slot) -
                 reinterpret_cast<uintptr_t>(Slot) % Bytes;
    // The page may hold other data that is written, so it stays writable.
    if (mprotect(Page, Bytes, PROT_READ | PROT_WRITE) == 0)
      *Slot = [](TargetMachine *Own, PassBuilder &Builder) {
        originals().find(slotOf(*Own))->second(Own, Builder);
        watch(Builder);
      };
  }

  static std::map<Method *, Method> &originals() {
    static std::map<Method *, Method> All;
    return All;
  }

  static Function &function(const Any &Unit) {
    return *const_cast<Function *>(*any_cast<const Function *>(&Unit));
  }

  bool takes(const Module &M) {
    if (!IsTaken)
      IsTaken =
          any_of(M.debug_compile_units(), hasVariables) && Session::supports(M);
    return *IsTaken;
  }

  /// Coroutines and the sanitizers that tag the stack read LLVM's own records.
  void mark(Function &F) {
    const DISubprogram *Own = F.getSubprogram();
    if (IsLinked || !Own || !hasVariables(Own->getUnit()) ||
        !Seen.insert(Own).second || F.isPresplitCoroutine() ||
        F.hasFnAttribute(Attribute::SanitizeHWAddress) ||
        F.hasFnAttribute(Attribute::SanitizeMemTag) || !takes(*F.getParent()))
      return;
    bool IsFresh = true;
    forEachRecord(F, [&](const DbgVariableRecord &It) {
      IsFresh &= !It.isDbgAssign() && !isMark(It) && !isTagged(It);
    });
    if (IsFresh)
      Marker(F).run();
  }

  bool mayHaveMarks() const { return IsLinked || IsTaken.value_or(false); }

  void close(Function &F, bool HasPhis) const {
    if (Analyses && F.getSubprogram() && mayHaveMarks())
      closeLoops(F, Analyses->getResult<LoopAnalysis>(F), HasPhis);
  }

  static inline thread_local const PassBuilder *Watched;
  FunctionAnalysisManager *Analyses = nullptr;
  /// Whether this is the pipeline of a link, whose input is optimized already.
  bool IsLinked = false;
  std::optional<bool> IsTaken;
  std::optional<LiveScopes> Kept;
  std::optional<Phis> Joins;
  DenseSet<const DISubprogram *> Seen;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
