// The result of an `invoke` is assigned in the block after it, where no code reads it.
// build: x86-64 arm aarch64 riscv64: -O2
// link: -lstdc++ -lm
// right or absent: r = 50
extern "C" void stop(void);
volatile int sink, three = 3;
struct Guard { ~Guard() { sink = 1; } };
__attribute__((noinline)) int id(int v) { if (sink == 77) throw 1; __asm__ volatile("" : "+r"(v)); return v; }
__attribute__((noinline)) int f(int a) {
  Guard guard;
  int r = a + 1;
  id(r);
  r = id(50);
  stop();
  return a;
}
int main() { return f(three) != 3; }
