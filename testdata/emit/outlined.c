// The outliner moves repeated code, and the assignments in it, into a function of its own.
// build: aarch64 riscv64 thumb x86-64: -Oz -mllvm -enable-machine-outliner=always
// frame: f
// right or absent: kept = 7
// right or absent: step = 3
void stop(void);
volatile int seven = 7, a, b, c, d, e;
#define WORK a = kept; b = kept + 9; step = 2; c = kept ^ 77; d = kept * 5; step = 3; e = kept; a = b; b = c; c = d;
__attribute__((noinline)) int f(int kept) { int step = 1; WORK stop(); return kept + step; }
__attribute__((noinline)) int g(int kept) { int step = 1; WORK stop(); return kept * step; }
__attribute__((noinline)) int h(int kept) { int step = 1; WORK stop(); return kept - step; }
int main(void) { return f(seven) != 10; }
