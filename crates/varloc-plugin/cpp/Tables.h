// Numbers the names and the metadata nodes that a request mentions, and copies
// each once. `src/request/nodes.rs` reads the nodes.
#ifndef VARLOC_TABLES_H
#define VARLOC_TABLES_H

#include "Wire.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/raw_ostream.h"

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {
using namespace llvm;

/// Writes bytes as LLVM's text has them, which is ASCII.
inline void putEscaped(Writer &Out, StringRef Bytes) {
  SmallString<128> Text;
  raw_svector_ostream Stream(Text);
  printEscapedString(Bytes, Stream);
  Out.putText(Text);
}

/// Strings that keep their numbers from one request to the next.
class NameTable {
public:
  /// The text must last as long as the module.
  uint32_t of(StringRef Text) {
    return number(Text.data(), [&] { putEscaped(New, Text); });
  }

  uint32_t of(const GlobalValue &Global) {
    return number(&Global, [&] { putEscaped(New, Global.getName()); });
  }

  /// The number must be that of a global's name.
  const GlobalValue &global(uint32_t Number) const {
    return *static_cast<const GlobalValue *>(Keys[Number]);
  }

  uint32_t attributesOf(const Function &F) {
    const AttributeSet Set = F.getAttributes().getFnAttrs();
    return number(Set.begin(), [&] { New.putText(Set.getAsString()); });
  }

  /// Writes the strings that the other end does not have yet.
  void flush(Writer &Out) {
    Out.put(Numbers.size() - Sent);
    Out.append(New);
    New.clear();
    Sent = Numbers.size();
  }

private:
  template <typename Action> uint32_t number(const void *Key, Action Put) {
    const auto [Entry, IsNew] = Numbers.try_emplace(Key, Numbers.size());
    if (IsNew) {
      Keys.push_back(Key);
      Put();
    }
    return Entry->second;
  }

  DenseMap<const void *, uint32_t> Numbers;
  std::vector<const void *> Keys;
  Writer New;
  size_t Sent = 0;
};

/// Finds which bytes of a small type are in no member.
class PaddingTable {
public:
  uint64_t of(const DIType &Type) {
    return Type.getSizeInBits() <= MaxBits ? ~used(&Type) : 0;
  }

private:
  static constexpr uint64_t MaxBits = 512;

  static uint64_t bytes(uint64_t Offset, uint64_t Bits) {
    const auto Below = [](uint64_t Count) {
      return maskTrailingOnes<uint64_t>(std::min(Count, MaxBits / 8));
    };
    return Below(divideCeil(Offset + Bits, 8)) & ~Below(Offset / 8);
  }

  uint64_t used(const DIType *Type) {
    const auto *Alias = dyn_cast_or_null<DIDerivedType>(Type);
    if (Alias && !Alias->getSizeInBits())
      return used(Alias->getBaseType());
    const auto *Whole = dyn_cast_or_null<DICompositeType>(Type);
    if (!Whole || Whole->getBaseType() ||
        Whole->getTag() == dwarf::DW_TAG_enumeration_type ||
        Whole->isForwardDecl())
      return Type && Type->getSizeInBits() ? bytes(0, Type->getSizeInBits())
                                           : ~0ULL;
    if (const auto [Entry, IsNew] = Known.try_emplace(Whole, ~0ULL); !IsNew)
      return Entry->second;
    uint64_t All = member(Whole->getDiscriminator());
    for (const DINode *It : Whole->getElements())
      All |= It && It->getTag() == dwarf::DW_TAG_variant_part
                 ? used(cast<DIType>(It))
                 : member(dyn_cast_or_null<DIDerivedType>(It));
    return Known[Whole] = All;
  }

  uint64_t member(const DIDerivedType *Field) {
    if (!Field || Field->isStaticMember() ||
        (Field->getTag() != dwarf::DW_TAG_member &&
         Field->getTag() != dwarf::DW_TAG_inheritance))
      return 0;
    const uint64_t Offset = Field->getOffsetInBits();
    if (Field->isVirtual() || Offset >= MaxBits)
      return ~0ULL;
    return Field->isBitField() ? bytes(Offset, Field->getSizeInBits())
                               : used(Field->getBaseType()) << Offset / 8;
  }

  DenseMap<const DIType *, uint64_t> Known;
};

/// The nodes of one function.
class NodeTable {
public:
  uint32_t of(const MDNode *Node) {
    if (!Node)
      return None;
    const auto [Entry, IsNew] = Numbers.try_emplace(Node, Nodes.size());
    if (IsNew)
      Nodes.push_back(Node);
    return Entry->second;
  }

  /// Null unless there is a node of this number and kind.
  template <typename Kind> const Kind *get(uint32_t Number) const {
    return Number < Nodes.size() ? dyn_cast<Kind>(Nodes[Number]) : nullptr;
  }

  /// Writes every node that has a number, and all that those lead to.
  void flush(Writer &Out, PaddingTable &Padding) {
    Writer Body;
    // The list grows meanwhile.
    for (size_t Next = 0; Next < Nodes.size();)
      put(Body, *Nodes[Next++], Padding);
    Out.put(Nodes.size());
    Out.append(Body);
  }

private:
  enum class Tag : uint8_t {
    Other,
    Location,
    Expression,
    LocalVariable,
    Subprogram,
    LexicalBlock,
    LexicalBlockFile,
    BasicType,
    DerivedType,
    CompositeType,
  };

  void put(Writer &Out, const MDNode &Node, PaddingTable &Padding) {
    if (const auto *At = dyn_cast<DILocation>(&Node)) {
      const uint32_t Scope = of(At->getScope());
      Out.put(Tag::Location, At->getLine(), At->getColumn(), Scope,
              of(At->getInlinedAt()));
    } else if (const auto *Expr = dyn_cast<DIExpression>(&Node)) {
      Out.put(Tag::Expression);
      Out.putEach(Expr->getElements(), [&](uint64_t It) { Out.putWide(It); });
    } else if (const auto *Var = dyn_cast<DILocalVariable>(&Node)) {
      const uint32_t Scope = of(Var->getScope());
      Out.put(Tag::LocalVariable, Scope, of(Var->getType()), Var->getArg());
    } else if (isa<DISubprogram>(Node)) {
      Out.put(Tag::Subprogram);
    } else if (const auto *Block = dyn_cast<DILexicalBlockBase>(&Node)) {
      Out.put(isa<DILexicalBlock>(Block) ? Tag::LexicalBlock
                                         : Tag::LexicalBlockFile,
              of(Block->getScope()));
    } else if (const auto *Type = dyn_cast<DIType>(&Node)) {
      putType(Out, *Type, Padding);
    } else {
      Out.put(Tag::Other);
    }
  }

  void putType(Writer &Out, const DIType &Type, PaddingTable &Padding) {
    if (const auto *Basic = dyn_cast<DIBasicType>(&Type))
      Out.put(Tag::BasicType, Basic->getEncoding());
    else if (const auto *Derived = dyn_cast<DIDerivedType>(&Type))
      Out.put(Tag::DerivedType,
              Type.getSizeInBits() ? None : of(Derived->getBaseType()));
    else
      Out.put(Tag::CompositeType,
              Type.isTypePassByValue() || Type.isTypePassByReference());
    if (!isa<DIBasicType, DIDerivedType>(Type))
      Out.putWide(Padding.of(Type));
    Out.putWide(Type.getSizeInBits());
  }

  DenseMap<const MDNode *, uint32_t> Numbers;
  std::vector<const MDNode *> Nodes;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
