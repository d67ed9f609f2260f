// Messages are lists of 32-bit words in the host's byte order. `src/wire.rs` is
// the other end.
#ifndef VARLOC_WIRE_H
#define VARLOC_WIRE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include <cstdint>
#include <cstring>
#include <vector>

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {

/// Changes with the layout of any message.
constexpr uint32_t WireVersion = 5;

/// Stands for no node, name, block or object.
constexpr uint32_t None = UINT32_MAX;

enum class Request : uint8_t { Module, Function, Source, Machine };
enum class Status : uint8_t { Done, Unsupported, Failed };

using Words = std::vector<uint32_t>;

class Writer {
public:
  template <typename... Each> void put(Each... Values) {
    (Data.push_back(static_cast<uint32_t>(Values)), ...);
  }

  void putWide(uint64_t Value) { put(Value, Value >> 32); }

  void putText(llvm::StringRef Text) {
    put(Text.size());
    const size_t Start = Data.size();
    Data.resize(Start + (Text.size() + 3) / 4);
    if (!Text.empty())
      std::memcpy(&Data[Start], Text.data(), Text.size());
  }

  /// Writes a list: its length, and then what `Put` writes for each item.
  template <typename Range, typename Action>
  void putEach(Range &&Items, Action Put) {
    const size_t Length = Data.size();
    put(0);
    for (auto &&Item : Items) {
      ++Data[Length];
      Put(Item);
    }
  }

  void append(const Writer &Other) {
    Data.insert(Data.end(), Other.Data.begin(), Other.Data.end());
  }

  void clear() { Data.clear(); }
  llvm::ArrayRef<uint32_t> words() const { return Data; }

private:
  Words Data;
};

/// Reads zeros past the end.
class Reader {
public:
  explicit Reader(llvm::ArrayRef<uint32_t> Message) : Rest(Message) {}

  uint32_t take() { return Rest.empty() ? 0 : Rest.consume_front(); }

  uint64_t takeWide() {
    const uint64_t Low = take();
    return Low | static_cast<uint64_t>(take()) << 32;
  }

  llvm::StringRef takeText() {
    const size_t Asked = take();
    const size_t Length = std::min(Asked, Rest.size() * 4);
    const llvm::StringRef Text(reinterpret_cast<const char *>(Rest.data()),
                               Length);
    Rest = Rest.drop_front((Length + 3) / 4);
    return Text;
  }

  template <typename Action> void takeEach(Action Take) {
    for (uint32_t Left = take(); Left > 0; --Left)
      Take();
  }

private:
  llvm::ArrayRef<uint32_t> Rest;
};

/// Carries the requests of one module to the Rust code.
class Channel {
public:
  virtual ~Channel() = default;

  /// Returns false if the other end is gone.
  virtual bool exchange(llvm::ArrayRef<uint32_t> Message, Words &Reply) = 0;
};

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

#endif
