// A call keeps only the low halves of v8 to v15, and the code has no use for `wide` after it.
// build: aarch64: -O2
// debuggers: gdb
// shown: (long)narrow = 5
// right or absent: wide[0] = 3
// right or absent: wide[1] = 4
void stop(void);
typedef long pair __attribute__((vector_size(16)));
volatile pair in = {3, 4};
volatile double five = 5;
__attribute__((noinline)) int f(void) {
  pair wide = in;
  register pair held __asm__("v12") = wide;
  __asm__ volatile("" : : "w"(held));
  double narrow = five;
  stop();
  return narrow;
}
int main(void) { return f() != 5; }
