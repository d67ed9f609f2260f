// Tail calls lead back to the function, so the call from `main` does not give its entry values.
// build: x86-64: -O2
// build: x86-64 arm aarch64 riscv64: -O2 -DNOASM
// right or absent: n = 0
void stop(void);
volatile int sink;
int f(int n);
__attribute__((noinline)) int g(int n) { sink = n; return f(n - 1); }
__attribute__((noinline)) int f(int n) {
  if (n > 0) {
#ifndef NOASM
    // Directives hide the length of these, so the store between them has no certain address.
    __asm__ volatile(".rept 1\n movl $1, sink(%rip)\n .endr"); sink = 1;
    __asm__ volatile(".rept 1\n movl $1, sink(%rip)\n .endr");
#endif
    return g(n);
  }
  sink = n;
  stop();
  return sink;
}
int main(void) { sink = f(5); return 0; }
