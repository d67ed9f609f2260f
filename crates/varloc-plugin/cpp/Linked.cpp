// The plugin inside a compiler that is written in Rust. `src/linked.rs` defines
// the functions that it calls.
#include "Passes.h"

extern "C" {
struct VarlocSession;
VarlocSession *varlocOpen();
/// The reply lasts until the next call.
const uint8_t *varlocAnswer(VarlocSession *, const uint8_t *Request,
                            size_t Bytes, size_t *ReplyBytes);
void varlocClose(VarlocSession *);

void varlocInstall() { varloc::Hooks::install(); }
}

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {
namespace {

class InProcess : public Channel {
public:
  ~InProcess() override { varlocClose(Peer); }

  bool exchange(ArrayRef<uint32_t> Message, Words &Reply) override {
    size_t Bytes = 0;
    const uint8_t *Answer =
        varlocAnswer(Peer, reinterpret_cast<const uint8_t *>(Message.data()),
                     Message.size() * sizeof(uint32_t), &Bytes);
    Reply.resize(Bytes / sizeof(uint32_t));
    std::memcpy(Reply.data(), Answer, Bytes);
    return true;
  }

private:
  VarlocSession *Peer = varlocOpen();
};

} // namespace

inline std::unique_ptr<Channel> openChannel() {
  return std::make_unique<InProcess>();
}

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc
