// The output of `asm goto` is assigned in the block after it, where no code reads it.
// build: x86-64 arm: -O2
// right or absent: r = 50
void stop(void);
volatile int sink, three = 3;
__attribute__((noinline)) int id(int v) { __asm__ volatile("" : "+r"(v)); return v; }
__attribute__((noinline)) int f(int a) {
  int r = a + 1;
  id(r);
#ifdef __x86_64__
  __asm__ goto("movl $50, %0" : "=r"(r) : : : out);
#else
  __asm__ goto("mov %0, #50" : "=r"(r) : : : out);
#endif
  stop();
  return a;
out:
  return 0;
}
int main(void) { return f(three) != 3; }
