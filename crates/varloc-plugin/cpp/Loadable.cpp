// The plugin as a shared library. The Rust code runs in a child process, the
// program `varloc-server` beside the library, so no fault there can stop the
// compiler.
#include "Passes.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/Path.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc {
namespace {

/// While this exists, the thread stays on its processor and the server joins it
/// there. The two only take turns, and waking another processor for each would
/// cost more than most requests do.
class Together {
public:
  Together(pid_t Other, int &OthersProcessor) {
    const int Own = sched_getcpu();
    IsPinned = Own >= 0 && Own < CPU_SETSIZE &&
               sched_getaffinity(0, sizeof Allowed, &Allowed) == 0;
    if (!IsPinned)
      return;
    cpu_set_t One{};
    CPU_SET(Own, &One);
    sched_setaffinity(0, sizeof One, &One);
    if (std::exchange(OthersProcessor, Own) != Own)
      sched_setaffinity(Other, sizeof One, &One);
  }

  Together(const Together &) = delete;

  ~Together() {
    if (IsPinned)
      sched_setaffinity(0, sizeof Allowed, &Allowed);
  }

private:
  cpu_set_t Allowed{};
  bool IsPinned;
};

class Server : public Channel {
public:
  Server(int Socket, pid_t Process) : Socket(Socket), Process(Process) {}

  ~Server() override {
    // Unlike closing, this is not held up by another thread's forked child.
    shutdown(Socket, SHUT_RDWR);
    close(Socket);
    sys::RetryAfterSignal(-1, waitpid, Process, nullptr, 0);
  }

  /// Each message has its number of words before it.
  bool exchange(ArrayRef<uint32_t> Message, Words &Reply) override {
    const Together Both(Process, Processor);
    Reply.assign(1, Message.size());
    Reply.insert(Reply.end(), Message.begin(), Message.end());
    uint32_t Length = 0;
    if (!transfer(send, Reply.data(), Reply.size(), MSG_NOSIGNAL) ||
        !transfer(recv, &Length, 1, 0))
      return false;
    Reply.resize(Length);
    return transfer(recv, Reply.data(), Length, 0);
  }

private:
  template <typename Call>
  bool transfer(Call Move, uint32_t *Start, size_t Count, int Flags) const {
    auto *Next = reinterpret_cast<char *>(Start);
    for (size_t Left = Count * sizeof(uint32_t); Left > 0;) {
      const ssize_t Done =
          sys::RetryAfterSignal(-1, Move, Socket, Next, Left, Flags);
      if (Done <= 0)
        return false;
      Next += Done;
      Left -= Done;
    }
    return true;
  }

  int Socket;
  pid_t Process;
  int Processor = -1;
};

const bool IsInstalled = (Hooks::install(), true);

} // namespace

inline std::unique_ptr<Channel> openChannel() {
  Dl_info Library;
  int Ends[2];
  if (!dladdr(&IsInstalled, &Library) ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, Ends) != 0)
    return nullptr;
  SmallString<256> Program = sys::path::parent_path(Library.dli_fname);
  sys::path::append(Program, "varloc-server");

  posix_spawn_file_actions_t Files;
  posix_spawn_file_actions_init(&Files);
  posix_spawn_file_actions_adddup2(&Files, Ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&Files, Ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&Files, STDERR_FILENO, "/dev/null", O_WRONLY,
                                   0);
  char Command[] = "serve";
  Program.push_back('\0');
  char *const Arguments[] = {Program.data(), Command, nullptr};
  // The compiler's environment may preload libraries, or hold a jobserver.
  // Clearing a huge page takes longer than most modules do, and what one large
  // function frees should not add to the next one's peak.
  char SmallPages[] = "MIMALLOC_ALLOW_THP=0";
  char NoDelay[] = "MIMALLOC_PURGE_DELAY=0";
  char *const Environment[] = {SmallPages, NoDelay, nullptr};
  pid_t Process = 0;
  const int Error = posix_spawn(&Process, Program.data(), &Files, nullptr,
                                Arguments, Environment);
  posix_spawn_file_actions_destroy(&Files);
  close(Ends[1]);
  if (Error == 0)
    return std::make_unique<Server>(Ends[0], Process);
  close(Ends[0]);
  return nullptr;
}

} // namespace LLVM_LIBRARY_VISIBILITY_NAMESPACE varloc

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT llvm::PassPluginLibraryInfo
llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "varloc", "1", varloc::Optimizer::watchOnce};
}
