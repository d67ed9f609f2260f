// For `varloc cc --explain`: notes which passes drop a variable's values, by
// comparing a function's records after each pass with what they were before.
#ifndef VARLOC_DROPS_H
#define VARLOC_DROPS_H

#include "Marks.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/IR/PassInstrumentation.h"
#include <cstdlib>
#include <mutex>

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// One for the process, since code may be made on another thread than the
/// optimizer's.
class Drops {
public:
  /// Null unless explanations are asked for.
  static Drops *get() {
    static Drops *const Own =
        std::getenv("VARLOC_EXPLAIN") ? new Drops() : nullptr;
    return Own;
  }

  void watch(PassInstrumentationCallbacks &Hooks) {
    // A pass that deletes its loop is given no unit afterwards.
    const auto Around = std::make_shared<const Function *>();
    Hooks.registerBeforeNonSkippedPassCallback([=](StringRef, const Any &Unit) {
      const auto *Own = any_cast<const Loop *>(&Unit);
      *Around = Own ? (*Own)->getHeader()->getParent() : nullptr;
    });
    Hooks.registerAfterPassInvalidatedCallback(
        [=](StringRef Pass, const PreservedAnalyses &) {
          if (const Function *F = std::exchange(*Around, nullptr))
            note(*F, Pass);
        });
    Hooks.registerAfterPassCallback(
        [=](StringRef Pass, const Any &Unit, const PreservedAnalyses &) {
          *Around = nullptr;
          if (!Pass.contains("PassManager") && !Pass.contains("Adaptor"))
            note(Unit, Pass);
        });
  }

  /// A value counts as dropped if no record has it as it was: LLVM rewrites the
  /// expression of one whose instruction is deleted.
  void note(const Function &F, StringRef Pass) {
    Records Now;
    forEachRecord(const_cast<Function &>(F), [&](const DbgVariableRecord &It) {
      const DILocation &At = *It.getDebugLoc();
      if (isTagged(It) && !It.isKillLocation())
        Now.insert({{It.getVariable(), At.getInlinedAt()},
                    {At.getLine(), It.getExpression()->isComplex()}});
    });
    const std::lock_guard Held(Lock);
    Records &Before = Seen[F.getSubprogram()];
    for (const Record &It : Before)
      if (!Now.contains(It) && !is_contained(Passes[It.first], Pass))
        Passes[It.first].emplace_back(Pass);
    Before = std::move(Now);
  }

  /// Those for an inlined copy, after those that the function itself has met.
  std::string passes(const DILocalVariable *Var, const DILocation *Call) {
    const std::lock_guard Held(Lock);
    auto All = Passes.lookup({Var, nullptr});
    for (const std::string &It : Passes.lookup({Var, Call}))
      if (!is_contained(All, It))
        All.push_back(It);
    return join(All, ", ");
  }

private:
  using Copy = std::pair<const DILocalVariable *, const DILocation *>;
  /// With its number in the source, and whether it computes.
  using Record = std::pair<Copy, std::pair<unsigned, unsigned>>;
  using Records = DenseSet<Record>;

  void note(const Any &Unit, StringRef Pass) {
    if (const auto *F = any_cast<const Function *>(&Unit))
      note(**F, Pass);
    else if (const auto *L = any_cast<const Loop *>(&Unit))
      note(*(*L)->getHeader()->getParent(), Pass);
    else if (const auto *C = any_cast<const LazyCallGraph::SCC *>(&Unit))
      for (const LazyCallGraph::Node &It : **C)
        note(It.getFunction(), Pass);
    else if (const auto *M = any_cast<const Module *>(&Unit))
      for (const Function &It : **M)
        note(It, Pass);
  }

  std::mutex Lock;
  DenseMap<const DISubprogram *, Records> Seen;
  DenseMap<Copy, SmallVector<std::string, 1>> Passes;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
