// Globals of each kind of storage and linkage, and names of each kind.

#define TWICE(f) f("one") + f("three")
extern "C" int length(const char *);

int plain = 5, zero, merged[2] = {1, 2};
extern const int fixed[2] = {6, 7};
extern const int *const pointer = fixed;
__attribute__((weak)) int weak = 1;
__attribute__((visibility("hidden"))) int hidden = 2;
static volatile int own = 3;
inline int shared = 4;

namespace outer {
namespace {
volatile int nameless = 8;
}
enum Colour { RED, GREEN } colour;
enum class Scoped { INSIDE } scoped;
struct Config {
  typedef long Size;
  static int count;
  Size size;
  int method();
} config;
int Config::count = 9;
int Config::method() { return size + nameless; }
} // namespace outer

inline int callback() { return shared; }
template <int (*F)(), const int (*P)[2]> struct Bound {};
Bound<callback, &fixed> bound;
int (*taken)() = callback;

static int inlined(int n) { return n * own; }

extern "C" int other(int n) {
  { static volatile int namesake = 10; n += namesake; }
  { static volatile int namesake = 11; n += namesake; }
  return inlined(n) + plain + zero + merged[n] + weak + hidden + TWICE(length) + length("one");
}

#ifdef WITH_NORETURN
// On ARM its unwind rules grow, and those of the next function move.
extern "C" [[noreturn]] void quit(int) noexcept;
int next(int) noexcept;
void die(int n) noexcept { quit(next(n) + n); }
int after(int n) { return next(n) + n; }
#endif
