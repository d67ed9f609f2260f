// Spills in a realigned frame whose pages are probed.
// build: x86-64: -O2 -fstack-clash-protection
// shown: a = 2
// shown: b = 3
// shown: c = 4
// shown: d = 5
// shown: e = 6
// shown: f = 7
// shown: g = 8
void stop(void);
#define NI __attribute__((noinline))
NI int id(int v) { __asm__ volatile("" : "+r"(v)); return v; }
NI void use(void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
NI int al(int n) {
  _Alignas(64) int x = id(1);
  int a = id(2), b = id(3), c = id(4), d = id(5), e = id(6), f = id(7), g = id(8);
  use(__builtin_alloca(n)); use(&x);
  stop();
  return a + b + c + d + e + f + g + x;
}
int main(void) { return al(id(100)) != 36; }
