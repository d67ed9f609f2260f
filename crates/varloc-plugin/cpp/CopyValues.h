// Copies what each instruction of a function computes. The same form serves for
// the source and for the optimized code. `src/source/body.rs` reads it.
#ifndef VARLOC_COPYVALUES_H
#define VARLOC_COPYVALUES_H

#include "Tables.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/xxhash.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// Numbers the reachable blocks in reverse post-order, and the arguments and
/// then the instructions in that order.
struct Numbering {
  explicit Numbering(Function &F) {
    Numbers.reserve(F.getInstructionCount() + F.size() + F.arg_size());
    const auto Add = [&](Value &It) {
      Numbers[&It] = Values.size();
      Values.push_back(&It);
    };
    for_each(F.args(), Add);
    for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F)) {
      Numbers[Block] = Blocks.size();
      Blocks.push_back(Block);
      for_each(*Block, Add);
    }
  }

  uint32_t of(const Value *V) const { return Numbers.lookup_or(V, None); }

  std::vector<BasicBlock *> Blocks;
  std::vector<Value *> Values;
  DenseMap<const Value *, uint32_t> Numbers;
};

enum class RecordRole : uint8_t {
  Value,
  Declare,
  Mark,
  Tagged,
  Foreign,
  Label
};

/// What a record stands for. `src/source/body.rs` says what the numbers mean.
struct RecordNote {
  RecordRole Role;
  uint32_t Subject;
  uint32_t Context;
};

class ValueCopier {
public:
  /// A source is kept in bitcode, so it has no table of names.
  ValueCopier(Writer &Out, const Function &F, const Numbering &All,
              NameTable *Names)
      : Out(Out), F(F), All(All), Names(Names), Layout(F.getDataLayout()) {}

  /// `Host` numbers each location and record.
  template <typename Notes> void copy(Notes &Host) {
    Out.putEach(F.args(), [&](const Argument &Arg) {
      Out.put(type(*Arg.getType()),
              Arg.hasPassPointeeByValueCopyAttr()
                  ? Arg.getPassPointeeByValueCopySize(Layout)
                  : 0,
              bits({Arg.hasNoAliasAttr() || Arg.hasStructRetAttr(),
                    mayBeUnset(Arg)}));
      const auto [First, End] = unsetBytes(Arg);
      Out.put(First, End);
    });
    Out.putEach(All.Blocks, [&](BasicBlock *Block) {
      Out.putEach(successors(Block), [&](auto *To) { Out.put(All.of(To)); });
      Out.putEach(*Block, [&](Instruction &I) {
        Out.putEach(I.getDbgRecordRange(), [&](DbgRecord &It) {
          if (auto *Own = dyn_cast<DbgVariableRecord>(&It))
            return record(*Own, Host.note(*Own));
          const RecordNote Note = Host.note(cast<DbgLabelRecord>(It));
          Out.put(Note.Role, Note.Subject, Note.Context, 0, 0);
        });
        Out.put(type(*I.getType()), Host.place(I.getDebugLoc().get()));
        Extra.clear();
        instruction(I);
        Out.putEach(Extra, [&](uint32_t It) { Out.put(It); });
      });
    });
  }

private:
  enum class Kind : uint8_t {
    Inert,
    Computed,
    Opaque,
    Address,
    Phi,
    Alloca,
    Load,
    Store,
    Copy,
    Fill,
    LifetimeStart,
    LifetimeEnd,
    Call,
    Branch,
    Switch,
    Return,
    Resume,
  };
  enum class Tag : uint8_t { Value, Constant, Global, Undefined, Unknown };
  enum class Class : uint8_t { Integer, Pointer, Float, Vector };

  static constexpr size_t MaxContent = 128;

  static uint32_t bits(std::initializer_list<bool> Flags) {
    uint32_t Word = 0;
    for (const auto [At, IsSet] : enumerate(Flags))
      Word |= static_cast<uint32_t>(IsSet) << At;
    return Word;
  }

  /// Whether a caller may leave out stores to what an argument points to.
  static bool mayBeUnset(const Argument &Arg) {
    const Function &Own = *Arg.getParent();
    return Arg.getType()->isPointerTy() && !Own.use_empty() &&
           !Arg.hasStructRetAttr() &&
           (isUnread(Arg) || Arg.hasAttribute(Attribute::Initializes));
  }

  static bool isUnread(const Argument &Arg) {
    const MemoryEffects Effects = Arg.getParent()->getMemoryEffects();
    return Arg.hasAttribute(Attribute::ReadNone) ||
           Arg.hasAttribute(Attribute::WriteOnly) ||
           !isRefSet(Effects.getModRef(IRMemLocation::ArgMem));
  }

  /// Which bytes those stores may be to. With none, it may be any.
  static std::pair<uint32_t, uint32_t> unsetBytes(const Argument &Arg) {
    if (!Arg.hasAttribute(Attribute::Initializes) || isUnread(Arg))
      return {};
    const auto All = Arg.getAttribute(Attribute::Initializes).getInitializes();
    const APInt &First = All.front().getLower(), &End = All.back().getUpper();
    if (!First.isIntN(31) || !End.isIntN(31))
      return {};
    return {First.getZExtValue(), End.getZExtValue()};
  }

  /// Only a scalar or a vector of fixed length has a width.
  uint32_t type(Type &Of) const {
    const Class Which = Of.isPointerTy()         ? Class::Pointer
                        : Of.isFloatingPointTy() ? Class::Float
                        : Of.isVectorTy()        ? Class::Vector
                                                 : Class::Integer;
    const bool IsPlain =
        Of.isIntOrPtrTy() || Of.isFloatingPointTy() || isa<FixedVectorType>(Of);
    const uint64_t Bits = IsPlain ? Layout.getTypeSizeInBits(&Of) : 0ULL;
    return (Bits <= UINT16_MAX ? Bits : 0) << 2 | static_cast<uint32_t>(Which);
  }

  bool isWord(Type &Of) const {
    return (Of.isIntOrPtrTy() || Of.isFloatingPointTy()) &&
           type(Of) >> 2 <= Layout.getPointerSizeInBits();
  }

  uint32_t bytes(TypeSize Size) const {
    return Size.isFixed() && Size.getFixedValue() < None ? Size.getFixedValue()
                                                         : None;
  }

  void record(const DbgVariableRecord &Record, RecordNote Note) {
    Out.put(Note.Role, Note.Subject, Note.Context);
    if (Note.Role == RecordRole::Foreign)
      return;
    const DIExpression &Expr = *Record.getExpression();
    const bool Trims = Note.Role == RecordRole::Mark && Expr.isFragment();
    Out.putEach(Expr.getElements().drop_back(Trims ? 3 : 0),
                [&](uint64_t It) { Out.putWide(It); });
    Out.putEach(Record.location_ops(), [&](const Value *It) { operand(It); });
  }

  void constant(const APInt &Bits) {
    if (Bits.getBitWidth() > 128)
      return Out.put(Tag::Unknown);
    Out.put(Tag::Constant, Bits.getBitWidth());
    for (const uint64_t Word : ArrayRef(Bits.getRawData(), Bits.getNumWords()))
      Out.putWide(Word);
  }

  void operand(const Value *V) {
    if (const uint32_t Number = All.of(V); Number != None)
      return Out.put(Tag::Value, Number);
    const auto *Fixed = dyn_cast_or_null<Constant>(V);
    const uint32_t Bits = Fixed ? type(*V->getType()) >> 2 : 0;
    if (Bits == 0)
      return Out.put(Tag::Unknown);
    if (isa<UndefValue>(V))
      return Out.put(Tag::Undefined, Bits);
    if (APInt Whole(Bits, 0); Fixed->isNullValue() || pack(*Fixed, Whole))
      return constant(Whole);
    if (const auto *Cast = dyn_cast<ConstantExpr>(V);
        Cast && Cast->getOpcode() == Instruction::IntToPtr)
      if (const auto *Address = dyn_cast<ConstantInt>(Cast->getOperand(0));
          Address && V->getType()->isPointerTy())
        return constant(Address->getValue().zextOrTrunc(Bits));
    APInt Offset(V->getType()->isPointerTy()
                     ? Layout.getIndexTypeSizeInBits(V->getType())
                     : 1,
                 0);
    if (V->getType()->isPointerTy())
      V = V->stripAndAccumulateConstantOffsets(Layout, Offset, true);
    const auto *Global = dyn_cast<GlobalValue>(V);
    if (!Global || !Global->hasName())
      return Out.put(Tag::Unknown);
    Out.put(Tag::Global, Bits);
    Out.putWide(xxh3_64bits(V->getName()));
    Out.putWide(Offset.getSExtValue());
    Out.put(identity(*Global),
            Names && hasOwnAddress(*Global) ? Names->of(*Global) : None,
            constantAt(Global) != nullptr);
  }

  /// A pass may give a name to a global of another size or content, and a link
  /// brings together those of several units.
  uint64_t identity(const GlobalValue &Global) const {
    const auto *Var = dyn_cast<GlobalVariable>(&Global);
    const auto *Text =
        constantAt(Var) && Var->hasPrivateLinkage()
            ? dyn_cast<ConstantDataSequential>(Var->getInitializer())
            : nullptr;
    return (Global.hasLocalLinkage()
                ? xxh3_64bits(F.getParent()->getSourceFileName())
                : 0) +
           (Var && Var->getValueType()->isSized()
                ? bytes(Layout.getTypeAllocSize(Var->getValueType()))
                : 0) +
           (Text ? xxh3_64bits(Text->getRawDataValues().take_front(MaxContent))
                 : 0);
  }

  /// Whether the program's address for it is the one that the linker puts in
  /// this object.
  static bool hasOwnAddress(const GlobalValue &Global) {
    return isa<GlobalVariable, Function>(Global) && Global.isDSOLocal() &&
           !Global.isDeclarationForLinker() && !Global.isInterposable() &&
           !Global.isThreadLocal() && !Global.isTagged() &&
           Global.getAddressSpace() == 0;
  }

  static const GlobalVariable *constantAt(const Value *Address) {
    const auto *Var = dyn_cast_or_null<GlobalVariable>(Address);
    return Var && Var->isConstant() && Var->hasDefinitiveInitializer()
               ? Var
               : nullptr;
  }

  /// The source keeps the small constants that it reads, which the optimizer
  /// may delete.
  void addContent(const Value &Address) {
    const GlobalVariable *Var =
        Names ? nullptr : constantAt(getUnderlyingObject(&Address));
    const uint32_t Size =
        Var ? bytes(Layout.getTypeAllocSize(Var->getValueType())) : None;
    const Constant *Bytes =
        Size <= MaxContent ? ReadByteArrayFromGlobal(Var, 0) : nullptr;
    if (!Bytes)
      return;
    Extra.assign(divideCeil(Size, 4), 0);
    if (const auto *Data = dyn_cast<ConstantDataArray>(Bytes))
      for (const auto [At, Byte] : enumerate(Data->getRawDataValues().bytes()))
        Extra[At / 4] |= uint32_t{Byte} << At % 4 * 8;
  }

  /// The bits of a number, or of a vector of them as memory has it.
  bool pack(const Constant &Fixed, APInt &Whole) const {
    const auto *Vector = dyn_cast<FixedVectorType>(Fixed.getType());
    const unsigned Count = Vector ? Vector->getNumElements() : 1;
    for (const unsigned Lane : seq(Count)) {
      const Constant *Part = Vector ? Fixed.getAggregateElement(Lane) : &Fixed;
      const unsigned At = (Layout.isBigEndian() ? Count - 1 - Lane : Lane) *
                          (Whole.getBitWidth() / Count);
      if (const auto *Int = dyn_cast_or_null<ConstantInt>(Part))
        Whole.insertBits(Int->getValue(), At);
      else if (const auto *Real = dyn_cast_or_null<ConstantFP>(Part))
        Whole.insertBits(Real->getValueAPF().bitcastToAPInt(), At);
      else
        return false;
    }
    return true;
  }

  template <typename Range> void put(Kind Which, uint32_t Detail, Range &&Of) {
    Out.put(Which, Detail);
    Out.putEach(Of, [&](const Value *It) { operand(It); });
  }

  void instruction(Instruction &I) {
    using List = std::initializer_list<const Value *>;
    switch (I.getOpcode()) {
    case Instruction::PHI:
      for (const BasicBlock *From : cast<PHINode>(I).blocks())
        Extra.push_back(All.of(From));
      return put(Kind::Phi, 0, I.operand_values());
    case Instruction::Alloca: {
      const auto Size = cast<AllocaInst>(I).getAllocationSize(Layout);
      Extra.push_back(cast<AllocaInst>(I).isStaticAlloca());
      return put(Kind::Alloca, Size ? bytes(*Size) : None, List{});
    }
    case Instruction::Load:
      addContent(*I.getOperand(0));
      [[fallthrough]];
    case Instruction::Store:
      return put(isa<LoadInst>(I) ? Kind::Load : Kind::Store,
                 bytes(Layout.getTypeStoreSize(getLoadStoreType(&I))),
                 reverse(I.operand_values()));
    case Instruction::GetElementPtr:
      return address(cast<GEPOperator>(I));
    case Instruction::Br:
      return put(Kind::Branch, 0,
                 ArrayRef<Use>(I.op_begin(), I.getNumOperands() > 1));
    case Instruction::Switch:
      for (const auto &Case : cast<SwitchInst>(I).cases())
        Extra.push_back(Case.getCaseValue()->getValue().getLimitedValue(None));
      return put(Kind::Switch, 0, List{I.getOperand(0)});
    case Instruction::Ret:
      return put(Kind::Return, 0, I.operand_values());
    case Instruction::Resume:
      return put(Kind::Resume, 0, List{});
    default:
      break;
    }
    if (const auto *Call = dyn_cast<CallBase>(&I))
      return call(*Call);
    if (I.isTerminator())
      return put(Kind::Inert, 0, List{});
    if (I.mayReadOrWriteMemory()) {
      // An atomic operation or `va_arg` may do anything with its operands.
      Extra.assign({0, 0, None});
      Extra.append(I.getNumOperands(), bits({true, false, true}));
      return put(Kind::Call, bits({false, false, true}), I.operand_values());
    }
    if (const auto *Read = dyn_cast<ExtractValueInst>(&I))
      append_range(Extra, Read->indices());
    if (const auto *Write = dyn_cast<InsertValueInst>(&I))
      append_range(Extra, Write->indices());
    if (isa<ExtractValueInst, InsertValueInst>(I) || I.isEHPad())
      return put(Kind::Opaque, 0, I.operand_values());
    addLanes(I);
    if (const auto *Compare = dyn_cast<CmpInst>(&I))
      Extra.push_back(Compare->getPredicate());
    if (const auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I))
      append_range(Extra, Shuffle->getShuffleMask());
    put(Kind::Computed, I.getOpcode(), I.operand_values());
  }

  void addLanes(const Instruction &I) {
    const auto *Vector =
        I.getNumOperands() > 0
            ? dyn_cast<FixedVectorType>(I.getOperand(0)->getType())
            : nullptr;
    Extra.push_back(Vector ? Vector->getNumElements() : 0);
  }

  /// The base and a constant, and then each index with its scale.
  void address(const GEPOperator &Sum) {
    const unsigned Bits =
        Layout.getIndexSizeInBits(Sum.getPointerAddressSpace());
    SmallMapVector<Value *, APInt, 4> Indices;
    APInt Offset(Bits, 0);
    if (!Sum.getType()->isPointerTy() ||
        !Sum.collectOffset(Layout, Bits, Indices, Offset))
      return put(Kind::Opaque, 0, Sum.operand_values());
    Out.put(Kind::Address, 0, 2 + 2 * Indices.size());
    operand(Sum.getPointerOperand());
    constant(Offset);
    for (const auto &[Index, Scale] : Indices) {
      operand(Index);
      constant(Scale);
    }
  }

  static uint32_t intrinsic(Intrinsic::ID Which) {
    static constexpr Intrinsic::ID Known[] = {
        Intrinsic::smin, Intrinsic::smax,  Intrinsic::umin,  Intrinsic::umax,
        Intrinsic::abs,  Intrinsic::bswap, Intrinsic::ctpop, Intrinsic::ctlz,
        Intrinsic::cttz, Intrinsic::fabs,  Intrinsic::fshl,  Intrinsic::fshr};
    const size_t At = find(Known, Which) - Known;
    return At < std::size(Known) ? 100 + At : 200 + Which;
  }

  void call(const CallBase &Call) {
    const Intrinsic::ID Which = Call.getIntrinsicID();
    if (const auto *Copy = dyn_cast<MemTransferInst>(&Call))
      addContent(*Copy->getRawSource());
    if (isa<MemTransferInst, MemSetInst>(Call))
      return put(isa<MemSetInst>(Call) ? Kind::Fill : Kind::Copy, 0,
                 Call.args());
    if (Call.isLifetimeStartOrEnd())
      return put(Which == Intrinsic::lifetime_start ? Kind::LifetimeStart
                                                    : Kind::LifetimeEnd,
                 0, Call.args());
    if (const auto *Known = dyn_cast<IntrinsicInst>(&Call)) {
      if (Known->isAssumeLikeIntrinsic())
        return put(Kind::Inert, 0, ArrayRef<Use>());
      if (Call.doesNotAccessMemory() && !Call.getType()->isStructTy()) {
        addLanes(Call);
        return put(Kind::Computed, intrinsic(Which), Call.args());
      }
    }
    const auto *Callee = dyn_cast<GlobalValue>(Call.getCalledOperand());
    const uint64_t Name = Callee ? xxh3_64bits(Callee->getName()) : 0;
    Extra.assign({Lo_32(Name), Hi_32(Name),
                  Callee && Names ? Names->of(*Callee) : None});
    const MemoryEffects Effects = Call.getMemoryEffects();
    const ModRefInfo Own = Effects.getModRef(IRMemLocation::ArgMem);
    // A large result may get a pointer ahead of the arguments.
    const bool HasNoHidden =
        Call.getType()->isVoidTy() || isWord(*Call.getType());
    for (const unsigned At : seq(Call.arg_size())) {
      const bool IsCopied = Call.isByValArgument(At);
      const bool Reads = isRefSet(Own) && !Call.onlyWritesMemory(At) &&
                         !Call.paramHasAttr(At, Attribute::Initializes) &&
                         !Call.paramHasAttr(At, Attribute::StructRet);
      // A callee that keeps less than that gives nobody a way to write there.
      const bool Captures = capturesFullProvenance(Call.getCaptureInfo(At));
      Extra.push_back(
          bits({Captures, IsCopied || Reads,
                isModSet(Own) && !Call.onlyReadsMemory(At),
                Call.paramHasAttr(At, Attribute::NoAlias) ||
                    Call.paramHasAttr(At, Attribute::StructRet),
                HasNoHidden && isWord(*Call.getArgOperand(At)->getType()) &&
                    !Call.isPassPointeeByValueArgument(At),
                Call.paramHasAttr(At, Attribute::SExt),
                Call.paramHasAttr(At, Attribute::ZExt)}));
    }
    const ModRefInfo Other = Effects.getModRef(IRMemLocation::Other);
    put(Kind::Call,
        bits({!Which && !Call.isInlineAsm(), isRefSet(Other), isModSet(Other),
              !Call.doesNotThrow(),
              isa_and_nonnull<Function>(Callee) && !Callee->isDeclaration()}),
        Call.args());
  }

  Writer &Out;
  const Function &F;
  const Numbering &All;
  NameTable *Names;
  const DataLayout &Layout;
  /// What the current instruction has beside its operands.
  SmallVector<uint32_t, 16> Extra;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
