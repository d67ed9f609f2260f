// Stands between the units of Lua or LZ4, and calls `stop` at some of the calls that pass.
// The heap is at the same addresses in every build.

#include <string.h>
#include <sys/mman.h>

void stop(void);

static void sample(unsigned *calls, unsigned period) {
  if (++*calls % period == 0) stop();
}

static void *allocate(size_t bytes) {
  static char *next;
  if (!next)
    next = mmap((void *)0x20000000, 0x10000000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  size_t *block = (size_t *)next;
  next += (bytes + 31) & ~15;
  *block = bytes;
  return block + 2;
}

void __wrap_free(void *block) {}

#ifdef FOR_lua
void *__wrap_realloc(void *old, size_t bytes) {
  static unsigned calls;
  sample(&calls, 211);
  size_t kept = old ? ((size_t *)old)[-2] : 0;
  return memcpy(allocate(bytes), old, kept < bytes ? kept : bytes);
}

// Each takes at most three arguments, all in general registers.
#define WRAP(name, period)                    \
  long __real_##name(long, long, long);       \
  long __wrap_##name(long a, long b, long c) { \
    static unsigned calls;                    \
    sample(&calls, period);                   \
    return __real_##name(a, b, c);            \
  }
WRAP(luaH_get, 197)
WRAP(luaK_code, 23)
WRAP(luaX_next, 97)
WRAP(luaS_newlstr, 151)
WRAP(lua_settop, 89)
WRAP(luaD_precall, 499)
#else
void *__wrap_malloc(size_t bytes) { return allocate(bytes); }

void *copy_and_stop(void *to, const void *from, size_t bytes) {
  static unsigned calls;
  sample(&calls, 41);
  return memcpy(to, from, bytes);
}
#endif
