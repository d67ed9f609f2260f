// For `varloc cc --explain`: notes which passes drop a variable's values, by
// comparing a function's records after each pass with what they were before.
#ifndef VARLOC_DROPS_H
#define VARLOC_DROPS_H

#include "Marks.h"
#include "llvm/ADT/SetVector.h"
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
    Hooks.registerBeforeNonSkippedPassCallback(
        [=](StringRef Pass, const Any &Unit) {
          const auto *Whole = any_cast<const Module *>(&Unit);
          if (Whole && Pass.contains("Bitcode"))
            save(const_cast<Module &>(**Whole));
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
    if (!Seen.contains(F.getSubprogram()))
      restore(F);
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

  static constexpr StringLiteral Attachment = "varloc.drops";

  /// Under LTO another process goes on, so each function gets pairs of a
  /// variable and a pass. They cannot tell a variable's copies apart, since
  /// such a node may hold no location.
  void save(Module &M) {
    const std::lock_guard Held(Lock);
    for (Function &F : M) {
      SetVector<Metadata *> Pairs;
      const auto Add = [&](const DILocalVariable *Var, const DILocation *Call) {
        for (const Copy &Key : {Copy{Var, nullptr}, Copy{Var, Call}})
          for (const std::string &Pass : Passes.lookup(Key))
            Pairs.insert(MDNode::get(M.getContext(),
                                     {const_cast<DILocalVariable *>(Var),
                                      MDString::get(M.getContext(), Pass)}));
      };
      if (const DISubprogram *Own = F.getSubprogram())
        for (const DINode *Kept : Own->getRetainedNodes())
          Add(dyn_cast<DILocalVariable>(Kept), nullptr);
      forEachRecord(F, [&](const DbgVariableRecord &It) {
        Add(It.getVariable(), It.getDebugLoc().getInlinedAt());
      });
      if (!Pairs.empty())
        F.setMetadata(Attachment,
                      MDNode::get(M.getContext(), Pairs.getArrayRef()));
    }
  }

  void restore(const Function &F) {
    const MDNode *Pairs = F.getMetadata(Attachment);
    for (const MDOperand &It :
         Pairs ? Pairs->operands() : ArrayRef<MDOperand>()) {
      const auto &Pair = *cast<MDNode>(It);
      auto &Own = Passes[{cast<DILocalVariable>(Pair.getOperand(0)), nullptr}];
      const StringRef Pass = cast<MDString>(Pair.getOperand(1))->getString();
      if (!is_contained(Own, Pass))
        Own.emplace_back(Pass);
    }
  }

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
