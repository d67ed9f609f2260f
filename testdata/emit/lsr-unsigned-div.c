// Strength reduction gives the counter as a quotient.
// build: x86-64 arm: -O2
// frame: f
// right or absent: i = 9
void stop(void);
__attribute__((noinline)) int use(unsigned v) { if (v == 0x90000000u) { stop(); return 0; } return 1; }
__attribute__((noinline)) void f(void) {
  for (unsigned i = 0; use(i * 0x10000000u); i++) {}
}
int main(void) { f(); return 0; }
