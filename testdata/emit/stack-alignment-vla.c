// A variable-length array in a frame whose stack is aligned more than usual on entry.
// build: x86-64: -O0 -mstack-alignment=32
// build: x86-64 arm aarch64 riscv64: -O0
// shown: x = 3
// shown: y = -7
void stop(void);
void use(void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
__attribute__((noinline)) int f(int n) {
  _Alignas(32) int x = 3;
  int y = -7;
  char v[n];
  use(v); use(&x); use(&y);
  stop();
  return x + y;
}
int main(void) { return f(200) != -4; }
