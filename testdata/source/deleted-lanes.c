// No code builds these vectors, and one lane cannot be had.
// build: x86-64 aarch64 riscv64: -O2
// shown in gdb: sum[0] = 6
// shown in gdb: sum[2] = 14
// shown: picked = 14
// never wrong: sum[3] = 9
void stop(void);
typedef unsigned lanes __attribute__((vector_size(16)));
volatile unsigned in = 5;
__attribute__((noinline)) unsigned work(unsigned a, unsigned b) {
  lanes first = {a, b, a + b, in};
  lanes sum = first + (lanes){1, 2, 3, 4};
  unsigned picked = sum[2];
  stop();
  return a * b;
}
int main(void) { return work(in, in + 1) != 30; }
