// Keeps a copy of a function as the source has it, and marks the function so
// that the copy can be found in what the optimizer makes of it.
//
// A mark is a debug record of a made-up variable, so it is no use of its value.
// Its fragment says which mark it is, and the variable holds the copy. So all
// of it survives inlining and bitcode. No code is in that variable's scope, so
// LLVM alone would write no DWARF for it. The source's own records stay, and
// are tagged with their numbers in their locations.
#ifndef VARLOC_MARKS_H
#define VARLOC_MARKS_H

#include "CopyValues.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// Changes with the layout of a copy, which bitcode files keep.
constexpr uint32_t SourceVersion = 1;

constexpr StringLiteral MarkName = "varloc.mark";
/// The column of a tagged record, less how deeply the front end inlined it.
constexpr unsigned TagColumn = 0xf000;

inline bool isMark(const DbgVariableRecord &Record) {
  return Record.getVariable()->getName() == MarkName;
}

inline bool isMark(const DbgRecord &Record) {
  const auto *Label = dyn_cast<DbgLabelRecord>(&Record);
  return Label ? Label->getLabel()->getName() == MarkName
               : isMark(cast<DbgVariableRecord>(Record));
}

inline bool isTagged(const DbgVariableRecord &Record) {
  return Record.getDebugLoc().getCol() >= TagColumn;
}

template <typename Action> void forEachRecord(Function &F, Action Visit) {
  for (const Instruction &I : instructions(F))
    if (I.hasDbgRecords())
      for (DbgVariableRecord &It :
           make_early_inc_range(filterDbgVars(I.getDbgRecordRange())))
        Visit(It);
}

/// The copy that a mark's variable holds, and then the nodes that it names.
inline ArrayRef<MDOperand> sourceOf(const DILocalVariable &Mark) {
  const auto *All = dyn_cast_or_null<MDTuple>(Mark.getRawAnnotations());
  const auto *Own = All && All->getNumOperands() == 1
                        ? dyn_cast_or_null<MDTuple>(All->getOperand(0))
                        : nullptr;
  const bool IsWhole =
      Own && Own->getNumOperands() > 2 && isa<MDString>(Own->getOperand(2));
  return IsWhole ? Own->operands().drop_front(2) : ArrayRef<MDOperand>();
}

class Marker {
public:
  explicit Marker(Function &F) : F(F), Context(F.getContext()), All(F) {}

  void run() {
    Writer Body, Whole;
    ValueCopier(Body, F, All, nullptr).copy(*this);
    Whole.put(SourceVersion, Places.size());
    Whole.append(PlaceTable);
    Whole.append(Body);
    declareVariable(Whole.words());

    markExits();
    for (const auto [Number, Block] : enumerate(All.Blocks))
      markBlock(*Block, Number);
  }

  // The copier asks these.

  uint32_t place(const DILocation *At) {
    if (!At)
      return None;
    if (const auto Known = Places.find(At); Known != Places.end())
      return Known->second;
    const uint32_t Outer = place(At->getInlinedAt());
    PlaceTable.put(At->getLine(), At->getColumn(), node(At->getScope()), Outer);
    return Places.try_emplace(At, Places.size()).first->second;
  }

  RecordNote note(DbgLabelRecord &) {
    ++Records;
    return {RecordRole::Label, None, None};
  }

  RecordNote note(DbgVariableRecord &Record) {
    const DILocation &At = *Record.getDebugLoc();
    const uint32_t Number = Records++;
    if (Record.isDbgValue()) {
      unsigned Column = TagColumn;
      for (auto *It = At.getInlinedAt(); It; It = It->getInlinedAt())
        ++Column;
      Record.setDebugLoc(DILocation::get(Context, Number, Column, At.getScope(),
                                         At.getInlinedAt()));
      if (!Record.getExpression()->isComplex() && !Record.hasArgList())
        noteNamed(Record);
    }
    return {Record.isDbgValue() ? RecordRole::Value : RecordRole::Declare,
            node(Record.getVariable()), place(At.getInlinedAt())};
  }

private:
  /// The low bits of a mark's number; the rest numbers a value or a block.
  enum Sort : uint8_t { OfValue, OfInstruction, OfBlock, OfExit, Sorts };

  uint32_t node(Metadata *Node) {
    const auto [Entry, IsNew] = NodeNumbers.try_emplace(Node, Nodes.size());
    if (IsNew)
      Nodes.push_back(Node);
    return Entry->second;
  }

  /// A value needs no mark if a variable's record names it straight away.
  void noteNamed(const DbgVariableRecord &Record) {
    const auto *I = dyn_cast_or_null<Instruction>(Record.getValue());
    if (I && I->getParent() == Record.getParent() &&
        (isa<PHINode>(I) || I->getNextNode() == Record.getInstruction()))
      Named.insert(I);
  }

  void declareVariable(ArrayRef<uint32_t> Copy) {
    const StringRef Bytes(reinterpret_cast<const char *>(Copy.data()),
                          Copy.size() * sizeof(uint32_t));
    // An annotation starts with its name and its value.
    Nodes.insert(Nodes.begin(),
                 {MDString::get(Context, MarkName), MDString::get(Context, ""),
                  MDString::get(Context, Bytes)});
    DISubprogram *Own = F.getSubprogram();
    auto *Scope =
        DILexicalBlock::getDistinct(Context, Own, Own->getFile(), 0, 0);
    auto *Type =
        DIBasicType::get(Context, dwarf::DW_TAG_unspecified_type, MarkName);
    Variable = DILocalVariable::get(
        Context, Scope, MarkName, Own->getFile(), 0, Type, 0,
        DINode::FlagArtificial, 0,
        MDTuple::get(Context, {MDTuple::get(Context, Nodes)}));
    Location = DILocation::get(Context, 0, 0, Scope);
  }

  /// `V` is null for a mark of a position.
  void mark(Value *V, uint64_t Number, BasicBlock::iterator Before) {
    auto *Expr =
        DIExpression::get(Context, {dwarf::DW_OP_LLVM_fragment, Number, 1});
    Before->getParent()->insertDbgRecordBefore(
        DbgVariableRecord::createDbgVariableRecord(
            V ? V : ConstantInt::getTrue(Context), Variable, Expr, Location),
        Before);
  }

  void markValue(Value &V, BasicBlock::iterator Before, Sort Own = OfValue) {
    if (V.getType()->isSingleValueType() &&
        (Own == OfExit || !Named.contains(&V)))
      mark(&V, uint64_t{Sorts} * All.of(&V) + Own, Before);
  }

  /// Each call, and each write that may be to the frame.
  static bool isLandmark(const Instruction &I) {
    if (const auto *Store = dyn_cast<StoreInst>(&I))
      return !isa<Constant>(getUnderlyingObject(Store->getPointerOperand()));
    return isa<IntrinsicInst>(I)
               ? I.mayWriteToMemory() &&
                     !cast<IntrinsicInst>(I).isAssumeLikeIntrinsic()
               : isa<CallBase>(I) || I.mayWriteToMemory();
  }

  void markBlock(BasicBlock &Block, uint64_t Number) {
    // Inlining takes the records among the allocas to the caller's start.
    auto First = Block.getFirstInsertionPt();
    while (Block.isEntryBlock() && isa<AllocaInst>(*First))
      First = std::next(First);
    First.setHeadBit(true);
    if (First == Block.end())
      return;
    for (Instruction &I : Block) {
      if (isLandmark(I))
        mark(nullptr, uint64_t{Sorts} * All.of(&I) + OfInstruction,
             I.getIterator());
      if (isa<PHINode, LoadInst, AllocaInst, CallInst, ExtractValueInst>(I) &&
          !I.use_empty())
        if (const auto After = I.getInsertionPointAfterDef())
          markValue(I, I.comesBefore(&*First) ? First : *After);
    }
    if (Block.isEntryBlock())
      for (Argument &Arg : F.args())
        markValue(Arg, First);
    const BasicBlock *From = Block.getSinglePredecessor();
    if (From && isa<InvokeInst>(From->getTerminator()) && !Block.isEHPad())
      markValue(*const_cast<Instruction *>(From->getTerminator()), First);
    // Each of these has gone in ahead of those that were there.
    const auto IsLater = [&](const BasicBlock *It) {
      return All.of(It) >= Number;
    };
    if (none_of(predecessors(&Block), IsLater))
      return mark(nullptr, Sorts * Number + OfBlock, First);
    // LLVM drops a record that another of its variable follows at once, but no
    // label. So no trip round a loop goes unseen.
    auto *Label = DILabel::get(Context, Variable->getScope(), MarkName,
                               Variable->getFile(), Sorts * Number + OfBlock, 0,
                               true, std::nullopt);
    Block.insertDbgRecordBefore(new DbgLabelRecord(Label, DebugLoc(Location)),
                                First);
  }

  /// Marks again, at its loop's exits, each value that is used after them.
  void markExits() {
    if (All.Blocks.size() < 3)
      return;
    const DominatorTree Tree(F);
    const LoopInfo Loops(Tree);

    for (const Loop *Own : Loops.getLoopsInPreorder()) {
      SmallVector<BasicBlock *> Exits;
      Own->getUniqueExitBlocks(Exits);
      for (BasicBlock *Block : Own->blocks())
        for (Instruction &I : *Block)
          if (isUsedOutside(I, *Own))
            for (BasicBlock *Exit : ArrayRef(Exits).take_front(MaxExits))
              if (!Exit->isEHPad() && Tree.dominates(&I, Exit))
                markValue(I, Exit->getFirstNonPHIIt(), OfExit);
    }
  }

public:
  static bool isUsedOutside(const Instruction &I, const Loop &Own) {
    return any_of(I.users(), [&](const User *It) {
      return !Own.contains(cast<Instruction>(It));
    });
  }

private:
  static constexpr size_t MaxExits = 4;

  Function &F;
  LLVMContext &Context;
  const Numbering All;
  DenseMap<const DILocation *, uint32_t> Places;
  Writer PlaceTable;
  DenseMap<const Metadata *, uint32_t> NodeNumbers;
  std::vector<Metadata *> Nodes;
  uint32_t Records = 0;
  DenseSet<const Value *> Named;
  DILocalVariable *Variable = nullptr;
  DILocation *Location = nullptr;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
