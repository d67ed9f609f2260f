// Strength reduction gives the counter as a quotient, which is wrong once the product has wrapped.
// build: x86-64 arm aarch64 riscv64: -O2
// frame: f
// never wrong: i = 9
void stop(void);
__attribute__((noinline)) int use(unsigned v) { if (v == 0x90000000u) { stop(); return 0; } return 1; }
__attribute__((noinline)) void f(void) {
  for (unsigned i = 0; use(i * 0x10000000u); i++) {}
}
int main(void) { f(); return 0; }
