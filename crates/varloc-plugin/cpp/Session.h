// One module's requests, and what is said when one fails. `src/session.rs`
// answers them.
#ifndef VARLOC_SESSION_H
#define VARLOC_SESSION_H

#include "CopyMachine.h"
#include "Locations.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"
#include <atomic>
#include <memory>
#include <mutex>

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// Defined once for each way of reaching the Rust code. Null if it cannot be.
inline std::unique_ptr<Channel> openChannel();

inline bool hasVariables(const DICompileUnit *Unit) {
  return Unit && Unit->getEmissionKind() == DICompileUnit::FullDebug;
}

/// What a module asks for that varloc cannot serve, if anything.
inline StringRef obstacle(const Module &M) {
  if (M.getCodeViewFlag())
    return "CodeView";
  // The assembler pads only up to the last label, so the code would depend on
  // where each of our ranges ends.
  const auto IsGiven = [](StringRef Name) {
    const cl::Option *It = cl::getRegisteredOptions().lookup(Name);
    return It && It->getNumOccurrences() > 0;
  };
  if (M.getTargetTriple().isX86() &&
      (IsGiven("x86-pad-max-prefix-size") || IsGiven("x86-pad-for-align")))
    return "padding by longer instructions";
  return "";
}

class Session {
public:
  explicit Session(const TargetMachine &TM) : TM(TM) {}

  /// Whether there is a target for the module's machine.
  static bool supports(const Module &M) {
    Writer Message;
    Message.put(WireVersion, Request::Machine, 0);
    putEscaped(Message, M.getTargetTriple().str());
    Words Reply;
    auto Peer = connect();
    if (!Peer || !Peer->exchange(Message.words(), Reply))
      return false;
    const std::lock_guard<std::mutex> Guard(Lock);
    Spare = std::move(Peer);
    return obstacle(M).empty() &&
           static_cast<Status>(Reader(Reply).take()) == Status::Done;
  }

  /// Decides whether varloc makes this module's locations, and marks it if so.
  void begin(Module &M) {
    IsActive = false;
    if (none_of(M.debug_compile_units(), hasVariables))
      return;
    std::string Text;
    const Status Outcome = open(M, Text);
    IsActive = Outcome == Status::Done;
    if (!IsActive) {
      end();
      static std::atomic<bool> IsSaid;
      if (!IsSaid.exchange(true))
        say(Outcome == Status::Failed ? "warning" : "note",
            Text + "; variables keep LLVM's locations");
      return;
    }
    constexpr unsigned ProducerOperand = 1;
    for (DICompileUnit *Unit : M.debug_compile_units())
      if (hasVariables(Unit) && !Unit->getProducer().ends_with(Text))
        Unit->replaceOperandWith(
            ProducerOperand,
            MDString::get(M.getContext(), Unit->getProducer().str() + Text));
  }

  void end() {
    Peer.reset();
    Prepared.clear();
  }

  bool takes(const Function &F) const {
    const DISubprogram *Subprogram = F.getSubprogram();
    return IsActive && Subprogram && hasVariables(Subprogram->getUnit());
  }

  /// Has a marked function compared with its source. No mark is left in it.
  void prepare(Function &F) {
    bool IsMarked = false;
    forEachRecord(F, [&](const auto &It) {
      IsMarked = IsMarked || (isMark(It) && !It.getDebugLoc().getInlinedAt());
    });
    if (IsMarked && takes(F)) {
      Traces &Kept = Prepared[&F];
      Kept.Plan = Plans++;
      Handover Both(F, Names, Kept);
      const auto Copy = [&] { Both.copy(Body); };
      Both.apply(ask(F, Request::Source, Kept.Nodes, Copy),
                 !TM.Options.EnableFastISel && !TM.Options.EnableGlobalISel);
    }
    for (const Instruction &I : instructions(F))
      for (DbgRecord &It : make_early_inc_range(I.getDbgRecordRange()))
        if (isMark(It))
          It.eraseFromParent();
  }

  void locate(MachineFunction &MF, uint16_t DwarfVersion, Locations &Into) {
    const Function &F = MF.getFunction();
    Traces &Kept = Prepared[&F];
    const Reader Answer = ask(F, Request::Function, Kept.Nodes, [&] {
      const BlockNumbers Blocks =
          Kept.HasOwnRecords ? numberBlocks(F) : BlockNumbers();
      Body.put(DwarfVersion, Kept.Plan, Blocks.size());
      MachineCopier(Body, Names, Kept, MF).copy(Blocks);
      IRCopier(Body, Names, Kept.Nodes).copy(F, Blocks);
    });
    Kept.restore(MF);
    Into.replace(MF, Answer, std::move(Kept.Nodes), Names);
    Prepared.erase(&F);
  }

private:
  /// Not through LLVM's diagnostics, which `-Werror` would make fatal.
  static void say(const std::string &Level, const std::string &Text) {
    errs() << "varloc: " + Level + ": " + Text + "\n";
  }

  static std::unique_ptr<Channel> connect() {
    std::unique_lock<std::mutex> Guard(Lock);
    auto Peer = std::move(Spare);
    Guard.unlock();
    return Peer ? std::move(Peer) : openChannel();
  }

  Status open(const Module &M, std::string &Text) {
    Peer = connect();
    Names = NameTable();
    Padding = PaddingTable();
    Body.clear();
    putEscaped(Body, TM.getTargetTriple().str());
    putEscaped(Body, TM.getTargetCPU());
    putEscaped(Body, TM.getTargetFeatureString());
    Body.putText(obstacle(M));
    Body.put(TM.Options.ShouldEmitDebugEntryValues(),
             M.getOverrideStackAlignment());
    const DebuggerKind Tuning = TM.Options.DebuggerTuning;
    Body.put(
        TM.Options.DebugStrictDwarf, !isSplit(TM),
        TM.getTargetTriple().isOSBinFormatELF() &&
            (Tuning == DebuggerKind::Default || Tuning == DebuggerKind::GDB),
        TM.getRelocationModel() == Reloc::Static);
    const MCRegisterInfo &Registers = *TM.getMCRegisterInfo();
    Body.putEach(seq(0U, Registers.getNumRegs()),
                 [&](unsigned Reg) { Body.putText(Registers.getName(Reg)); });
    copyTailCalls(Body, Names, M);
    Reader Answer({});
    return send(Request::Module, nullptr, Answer, Text);
  }

  /// The reply is empty if the request fails.
  Reader ask(const Function &F, Request Kind, NodeTable &Nodes,
             function_ref<void()> Copy) {
    std::string Text;
    Reader Answer({});
    if (Peer || open(*F.getParent(), Text) == Status::Done) {
      Body.clear();
      Copy();
      if (send(Kind, &Nodes, Answer, Text) == Status::Done)
        return Answer;
    }
    say("warning", "the variables of `" + demangle(F.getName()) +
                       "` have no locations: " + Text);
    return Reader({});
  }

  /// Sends the body, after the names and nodes that it mentions.
  Status send(Request Kind, NodeTable *Nodes, Reader &Answer,
              std::string &Text) {
    Message.clear();
    Message.put(WireVersion, Kind);
    Names.flush(Message);
    if (Nodes)
      Nodes->flush(Message, Padding);
    Message.append(Body);
    if (!Peer || !Peer->exchange(Message.words(), Reply)) {
      Text = Peer ? "varloc's server stopped" : "cannot start varloc's server";
      Peer.reset();
      return Status::Failed;
    }
    Answer = Reader(Reply);
    const auto Outcome = static_cast<Status>(Answer.take());
    Text = Answer.takeText();
    return Outcome;
  }

  static inline std::mutex Lock;
  /// One that has been asked only about machines, and can serve the next
  /// module.
  static inline std::unique_ptr<Channel> Spare;
  const TargetMachine &TM;
  bool IsActive = false;
  std::unique_ptr<Channel> Peer;
  NameTable Names;
  PaddingTable Padding;
  DenseMap<const Function *, Traces> Prepared;
  uint32_t Plans = 0;
  Writer Body, Message;
  Words Reply;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
