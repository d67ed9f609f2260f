// An assignment whose value instruction selection does not carry into its block.
// build: x86-64 arm thumb aarch64 riscv64: -O2
// right or absent: r = 50
void stop(void);
volatile int sink, three = 3;
__attribute__((noinline)) int id(int v) { __asm__ volatile("" : "+r"(v)); return v; }
__attribute__((noinline)) int f(int a) {
  int r = a + 1;
  id(r);
  int t = id(50);
  if (sink != 77) {
    r = t;
    stop();
  }
  return a;
}
int main(void) { return f(three) != 3; }
