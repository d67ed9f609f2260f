// The return address is signed on entry and checked before the return.
// build: aarch64: -O2 -march=armv8.3-a -mbranch-protection=pac-ret+leaf
// build: aarch64: -O2 -mbranch-protection=standard
// debuggers: gdb
// step: f
// right or absent: n = 7
volatile int seven = 7, sink;
__attribute__((noinline)) int f(int n) {
  sink = n * 3;
  return sink + n;
}
int main(void) { return f(seven) != 28; }
