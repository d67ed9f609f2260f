// Constants of over 64 bits. Each is read by its halves, as gdb computes with no more.
// build: x86-64: -O2 -fstandalone-debug
// debuggers: gdb
// shown: ((Halves)S::U)[1] = 0
// shown: ((Halves)S::P)[1] = 0
// shown: ((Halves)S::N)[1] = -1
// shown: ((Halves)S::ALL)[1] = -1
// shown: ((Halves)T)[1] = 0
// shown: ((Halves)local)[1] = 0
// shown: ((Halves)S::U)[0] = -1
// shown: ((Halves)ONES)[1] = 0
// shown: ((Halves)NEGATIVE)[1] = -1
// shown: extended * 2 = 5
extern "C" void stop(void);
typedef unsigned __int128 u128;
typedef long Halves __attribute__((vector_size(16)));
Halves halves;
struct S {
  static constexpr u128 U = ~0ull, ALL = ~(u128)0;
  static constexpr __int128 P = ~0ull, N = -2;
} s;
enum E : __int128 { ONES = ~0ull, NEGATIVE = -3 } e;
template <u128 T> __attribute__((noinline)) int f() {
  u128 local = ~0ull;
  long double extended = 2.5L;
  stop();
  return 0;
}
int main() { return f<~0ull>(); }
