// After inlining, the pair that `at` points into is in registers.
// build: x86-64 aarch64 arm: -O2
// build: x86-64: -O2 -gdwarf-4
// frame: add
// shown in gdb: *at = 9
// shown in gdb: at[-1] = 5
void stop(void);
volatile int in = 5;
struct pair { int low, high; };
static void add(int *at, int by) {
  *at += by;
  stop();
  in = by;
}
int main(void) {
  struct pair both = {in, 4};
  add(&both.high, in);
  return both.low + both.high != 14;
}
