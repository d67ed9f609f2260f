// Stack objects on both sides of one whose size is known only at run time.
// The plugin has no place for an argument on the stack of such a frame.
// build: aarch64: -O0 -march=armv8.2-a+sve
// build: aarch64: -O2 -march=armv8.2-a+sve
// build: riscv64: -O0 -march=rv64gcv
// build: riscv64: -O2 -march=rv64gcv
// debuggers: gdb
// right or absent: before = 8
// right or absent: after = 21
// never wrong: last = 7
#ifdef __riscv
#include <riscv_vector.h>
typedef vint32m1_t scalable;
#define SPREAD(n) __riscv_vmv_v_x_i32m1(n, 4)
#else
#include <arm_sve.h>
typedef svint32_t scalable;
#define SPREAD(n) svdup_s32(n)
#endif
void stop(void);
volatile int seven = 7;
__attribute__((noinline)) void use(void *p) { __asm__ volatile("" : : "r"(p) : "memory"); }
__attribute__((noinline)) int f(int n, long b, long c, long d, long e, long g, long h, long i, int last) {
  int before = n + 1;
  scalable lanes = SPREAD(n);
  int after = n * 3;
  use(&before), use(&lanes), use(&after);
  stop();
  use(&before), use(&lanes), use(&after);
  return before + after + last;
}
int main(void) { return f(seven, 0, 0, 0, 0, 0, 0, 0, seven) != 36; }
