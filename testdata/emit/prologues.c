// Frames that are signed, set up by a helper, realigned, or too large for one instruction.
// build: aarch64: -O2 -mbranch-protection=bti -DSIZE=70000
// build: aarch64 riscv64: -O2 -DSIZE=70000 -DALIGNMENT=128
// build: aarch64 riscv64: -O2 -fstack-clash-protection -DSIZE=70000
// build: riscv64: -Os -msave-restore
// build: riscv64: -Os -msave-restore -DSIZE=5000
// shown: kept = 7
// shown: local = 21
// shown: block[3] = 7
#ifndef SIZE
#define SIZE 8
#endif
#ifndef ALIGNMENT
#define ALIGNMENT 4
#endif
void stop(void);
volatile int seven = 7;
__attribute__((noinline)) void use(void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
__attribute__((noinline)) int f(int n) {
  _Alignas(ALIGNMENT) char block[SIZE];
  int local = n * 3, kept = seven;
  block[3] = n;
  use(block);
  use(&local);
  stop();
  use(block);
  return local + kept;
}
int main(void) { return f(seven) != 28; }
