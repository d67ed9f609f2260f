// Puts varloc into each pipeline of code generation.
//
// One pass takes the place of LiveDebugValues, and runs it only where varloc
// does not apply. Another runs just before the assembly printer, since the
// passes between the two still move code. Others see the IR at either end, and
// keep watches true on the way.
#ifndef VARLOC_PASSES_H
#define VARLOC_PASSES_H

#include "Counters.h"
#include "Hiding.h"
#include "Optimizer.h"
#include "llvm/CodeGen/LiveDebugValuesPass.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/StackProtector.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#include <map>
#include <mutex>

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

class IRStep : public FunctionPass {
public:
  IRStep(char &ID, std::function<void(Function &)> Run)
      : FunctionPass(ID), Run(std::move(Run)) {}

  StringRef getPassName() const override { return "varloc"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
  }

  bool runOnFunction(Function &F) override {
    Run(F);
    return false;
  }

private:
  std::function<void(Function &)> Run;
};

class MachineStep : public MachineFunctionPass {
public:
  MachineStep(char &ID, std::function<void(MachineFunction &)> Run)
      : MachineFunctionPass(ID), Run(std::move(Run)) {}

  StringRef getPassName() const override { return "varloc"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (MF.getFunction().getSubprogram())
      Run(MF);
    return false;
  }

private:
  std::function<void(MachineFunction &)> Run;
};

/// Takes the passes that a target adds to its pipeline, and puts steps of ours
/// around those that must not see debug instructions.
class Interposer : public legacy::PassManagerBase {
public:
  Interposer(legacy::PassManagerBase &Passes, const Session &Shared,
             const Triple &Machine)
      : Passes(Passes), Shared(Shared), Machine(Machine) {}

  void add(Pass *It) override {
    const Remedy Kind = remedyFor(*It, Machine);
    if (Kind == Remedy::NoneNeeded)
      return Passes.add(It);
    if (Kind == Remedy::KeepUnanalyzed)
      return addStrengthReduction(It);
    static char Before, After;
    Passes.add(new MachineStep(Before, [this, Kind](MachineFunction &MF) {
      if (!Shared.takes(MF.getFunction()))
        return;
      if (Kind == Remedy::PassCompares)
        moveWatchesPastCompares(MF);
      if (Kind >= Remedy::LendLocations)
        for_each(MF, lendLocations);
      else if (auto All = std::make_unique<Hidden>(MF); Kind == Remedy::Hide)
        Current[&MF] = std::move(All);
    }));
    Passes.add(It);
    Passes.add(new MachineStep(After, [this, Kind](MachineFunction &MF) {
      if (Kind >= Remedy::LendLocations)
        for_each(MF, restoreLocations);
      if (Kind == Remedy::PassCompares)
        for_each(MF, attachWatches);
      Current.erase(&MF);
    }));
  }

private:
  void addStrengthReduction(Pass *It) {
    static char Before, After;
    Passes.add(new LoopStep(Before, [this](Loop &L, ScalarEvolution &Known) {
      if (Shared.takes(*L.getHeader()->getParent()))
        InLoop.emplace(L, Known);
    }));
    Passes.add(It);
    Passes.add(new LoopStep(After, [this](auto &, auto &) { InLoop.reset(); }));
  }

  legacy::PassManagerBase &Passes;
  const Session &Shared;
  const Triple &Machine;
  /// The outliner takes all functions at once.
  DenseMap<const MachineFunction *, std::unique_ptr<Hidden>> Current;
  std::optional<Unanalyzed> InLoop;
};

/// LLVM keeps a pipeline's manager private, but an explicit instantiation may
/// name a private member.
legacy::PassManagerBase *&managerOf(TargetPassConfig &Config);
template <auto Member> struct ManagerAccess {
  friend legacy::PassManagerBase *&managerOf(TargetPassConfig &Config) {
    return Config.*Member;
  }
};
template struct ManagerAccess<&TargetPassConfig::PM>;

class StandIn : public MachineFunctionPass {
public:
  explicit StandIn(std::shared_ptr<Session> Shared)
      : MachineFunctionPass(ID), Shared(std::move(Shared)) {}

  StringRef getPassName() const override { return "Live DEBUG_VALUE analysis"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (Shared->takes(MF.getFunction()))
      return false;
    MachineFunctionAnalysisManager Unused;
    LiveDebugValuesPass Own(
        MF.getTarget().Options.ShouldEmitDebugEntryValues());
    return !Own.run(MF, Unused).areAllPreserved();
  }

private:
  static inline char ID;
  std::shared_ptr<Session> Shared;
};

class Locate : public MachineFunctionPass {
public:
  Locate(std::shared_ptr<Session> Shared, AsmPrinter &Printer)
      : MachineFunctionPass(ID), Shared(std::move(Shared)), Printer(Printer) {
    auto Handler = std::make_unique<Locations>(Printer);
    Output = Handler.get();
    Printer.addAsmPrinterHandler(std::move(Handler));
  }

  StringRef getPassName() const override { return "varloc"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool doInitialization(Module &M) override {
    Shared->begin(M);
    return true;
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (!Shared->takes(MF.getFunction()) || !Printer.getDwarfDebug() ||
        MF.empty())
      return false;
    for_each(MF, dropDetachedWatches);
    hoistArgumentWatches(MF.front());
    Shared->locate(MF, Printer.getDwarfVersion(), *Output);
    return true;
  }

  bool doFinalization(Module &) override {
    Shared->end();
    return false;
  }

private:
  static inline char ID;
  std::shared_ptr<Session> Shared;
  AsmPrinter &Printer;
  Locations *Output;
};

/// LLVM has no hook at the end of a pipeline, but it asks the target's registry
/// entry for the printer just before it adds that.
class Hooks {
public:
  static void install() {
    static const RegisterTargetPassConfigCallback Hook(configure);
    Optimizer::install();
  }

private:
  /// The pipeline that this thread is building.
  struct Pipeline {
    const TargetMachine *TM;
    legacy::PassManagerBase *Passes;
    std::weak_ptr<Session> Shared;
  };

  static void configure(TargetMachine &TM, legacy::PassManagerBase &Passes,
                        TargetPassConfig *Config) {
    // Another copy of the plugin may have been first.
    const auto Present = Config->getPassSubstitution(&LiveDebugValuesID);
    if (Present.isInstance() || TargetPassConfig::hasLimitedCodeGenPipeline())
      return;
    // This only notes which registers each call's arguments are in.
    if (TM.getOptLevel() != CodeGenOptLevel::None &&
        TM.Options.ShouldEmitDebugEntryValues())
      TM.Options.EmitCallSiteInfo = true;
    const auto Shared = std::make_shared<Session>(TM);
    Config->substitutePass(&LiveDebugValuesID, new StandIn(Shared));
    static char First, Last, Selected, Allocated;
    // The first step keeps the interposer for as long as the pipeline lasts.
    const auto Between =
        std::make_shared<Interposer>(Passes, *Shared, TM.getTargetTriple());
    managerOf(*Config) = Between.get();
    Passes.add(new IRStep(First, [Between](Function &F) { nameOperands(F); }));
    Config->insertPass(&StackProtector::ID, new IRStep(Last, [=](Function &F) {
      Shared->prepare(F);
    }));
    Config->insertPass(&FinalizeISelID, new MachineStep(Selected, [](auto &MF) {
      for_each(MF, attachWatches);
    }));
    Config->insertPass(&StackSlotColoringID,
                       new MachineStep(Allocated, [](auto &MF) {
                         for_each(MF, reattachWatches);
                       }));
    Building = {&TM, &Passes, Shared};

    const std::lock_guard<std::mutex> Guard(Lock);
    auto &Entry = const_cast<Target &>(TM.getTarget());
    if (Originals.try_emplace(&Entry, Entry).second)
      TargetRegistry::RegisterAsmPrinter(Entry, createPrinter);
  }

  static AsmPrinter *createPrinter(TargetMachine &TM,
                                   std::unique_ptr<MCStreamer> &&Streamer) {
    std::unique_lock<std::mutex> Guard(Lock);
    const Target &Original = Originals.find(&TM.getTarget())->second;
    Guard.unlock();
    AsmPrinter *Printer = Original.createAsmPrinter(TM, std::move(Streamer));
    const Pipeline Own = std::exchange(Building, {});
    if (auto Shared = Own.Shared.lock(); Printer && Shared && Own.TM == &TM)
      Own.Passes->add(new Locate(std::move(Shared), *Printer));
    return Printer;
  }

  static inline thread_local Pipeline Building;
  static inline std::mutex Lock;
  /// Each target's registry entry as it was.
  static inline std::map<const Target *, Target> Originals;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
