// Just before instruction selection: copies the optimized function out, and
// puts in what the reply asks for. `src/source/request.rs` is the other end.
//
// The records give way to one for each value whose place is wanted. Each
// position gets a location node of its own, by which its machine instructions
// are known.
#ifndef VARLOC_HANDOVER_H
#define VARLOC_HANDOVER_H

#include "Drops.h"
#include "llvm/CodeGen/MachineFunction.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// What is kept of a function from then until it is printed.
struct Traces {
  struct Position {
    uint32_t Number;
    DILocation *Original;
  };

  /// Gives each instruction its own location back.
  void restore(MachineFunction &MF) const {
    for (MachineBasicBlock &Block : MF)
      for (MachineInstr &MI : Block.instrs())
        if (const auto At = Positions.find(MI.getDebugLoc().get());
            At != Positions.end())
          MI.setDebugLoc(At->second.Original);
  }

  /// The number by which the other end knows the function.
  uint32_t Plan = None;
  NodeTable Nodes;
  DenseMap<const DILocation *, Position> Positions;
  DenseMap<const BasicBlock *, uint32_t> Blocks;
  bool HasOwnRecords = true;
};

class Handover {
public:
  Handover(Function &F, NameTable &Names, Traces &Kept)
      : F(F), Names(Names), Kept(Kept), All(F) {}

  void copy(Writer &Out) {
    if (Drops *Noted = Drops::get())
      Noted->note(F, "LoopStrengthReduce or CodeGenPrepare");
    Out.put(Kept.Plan);
    ValueCopier(Out, F, All, &Names).copy(*this);
    Out.putEach(Sources, [&](const auto &It) {
      const ArrayRef<MDOperand> Source = sourceOf(*It.first);
      Out.putText(Source.empty() ? "" : cast<MDString>(Source[0])->getString());
      Out.putEach(drop_begin(Source, !Source.empty()), [&](const Metadata *Of) {
        Out.put(Kept.Nodes.of(dyn_cast_or_null<MDNode>(Of)));
      });
    });
    Out.putEach(Frames, [&](const auto &It) { Out.put(It.first, It.second); });
  }

  /// The selectors other than the usual one fold no load that a record names.
  void apply(Reader In, bool WatchesLoads) {
    Kept.HasOwnRecords = false;
    In.takeEach([&] {
      Records[In.take()] = nullptr;
      Kept.HasOwnRecords = true;
    });
    const BasicBlock *Served = nullptr;
    for (DbgRecord *Record :
         make_filter_range(Records, [](auto *It) { return It; })) {
      // Whether a record starts a block decides on which side of an invoke's
      // label code is sunk.
      auto *Own = dyn_cast<DbgVariableRecord>(Record);
      const BasicBlock *Block = Record->getParent();
      if (Own && isTagged(*Own) && isa<InvokeInst>(Block->getTerminator()) &&
          std::exchange(Served, Block) != Block)
        Own->setKillLocation();
      else
        Record->eraseFromParent();
    }
    In.takeEach([&] { watch(In, WatchesLoads); });
    DenseMap<uint32_t, DILocation *> Tags;
    In.takeEach([&] {
      auto &I = *cast<Instruction>(All.Values[In.take()]);
      const uint32_t Position = In.take();
      DILocation *&Tag = Tags[Position], *At = I.getDebugLoc().get();
      if (!Tag) {
        Tag = MDNode::replaceWithDistinct(At->clone());
        Kept.Positions[Tag] = {Position, At};
      }
      I.setDebugLoc(Tag);
    });
    for (const auto [Index, Block] : enumerate(All.Blocks))
      Kept.Blocks[Block] = Index;
  }

  // The copier asks these.
  uint32_t place(const DILocation *At) { return Kept.Nodes.of(At); }

  RecordNote note(DbgLabelRecord &Record) {
    // One of the source's own stays.
    Records.push_back(isMark(Record) ? &Record : nullptr);
    return {isMark(Record) ? RecordRole::Mark : RecordRole::Label,
            Record.getLabel()->getLine(),
            place(Record.getDebugLoc().getInlinedAt())};
  }

  RecordNote note(DbgVariableRecord &Record) {
    Records.push_back(&Record);
    const DILocation &At = *Record.getDebugLoc();
    const DILocation *Call = At.getInlinedAt();
    if (isMark(Record)) {
      const auto Source =
          Sources.try_emplace(Record.getVariable(), Sources.size()).first;
      Frames.try_emplace(place(Call), Source->second);
      const auto Part = Record.getExpression()->getFragmentInfo();
      return {RecordRole::Mark,
              Part ? static_cast<uint32_t>(Part->OffsetInBits) : None,
              place(Call)};
    }
    if (!isTagged(Record))
      return {RecordRole::Foreign, None, place(Call)};
    for (unsigned Left = At.getColumn() - TagColumn; Left > 0 && Call; --Left)
      Call = Call->getInlinedAt();
    return {RecordRole::Tagged, At.getLine(), place(Call)};
  }

private:
  /// Gives a value a variable, which takes the next number among the nodes.
  /// Those of equal values have one line.
  void watch(Reader &In, bool WatchesLoads) {
    Value *V = All.Values[In.take()];
    const uint32_t Number = In.take();
    const uint64_t Bits = In.take();
    const bool IsObject = In.take();
    LLVMContext &Context = F.getContext();
    DISubprogram *Scope = F.getSubprogram();
    auto *Type =
        DIBasicType::get(Context, dwarf::DW_TAG_base_type, MarkName, Bits, 0,
                         dwarf::DW_ATE_unsigned, DINode::FlagZero);
    auto *Variable = DILocalVariable::getDistinct(Context, Scope, StringRef(),
                                                  nullptr, Number, Type, 0,
                                                  DINode::FlagZero, 0, nullptr);
    Kept.Nodes.of(Variable);
    auto *I = dyn_cast<Instruction>(V);
    const auto After = I ? I->getInsertionPointAfterDef() : F.front().begin();
    if (!After || (isa<LoadInst>(V) && !WatchesLoads) ||
        (isa<InvokeInst>(V) && !(*After)->getParent()->getSinglePredecessor()))
      return;
    auto *Empty = DIExpression::get(Context, {});
    auto *At = DILocation::get(Context, 0, 0, Scope);
    (*After)->getParent()->insertDbgRecordBefore(
        IsObject ? DbgVariableRecord::createDVRDeclare(V, Variable, Empty, At)
                 : DbgVariableRecord::createDbgVariableRecord(V, Variable,
                                                              Empty, At),
        *After);
  }

  Function &F;
  NameTable &Names;
  Traces &Kept;
  const Numbering All;
  /// In the order of the request.
  std::vector<DbgRecord *> Records;
  MapVector<const DILocalVariable *, uint32_t> Sources;
  /// The source of each inlined copy, by the node of its call.
  MapVector<uint64_t, uint32_t> Frames;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
