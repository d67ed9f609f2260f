// A member is a constant that is wider than an address.
// build: x86-64 arm aarch64: -O2
// shown beside a hole: r.key = 1
// shown beside a hole: r.wide = 81985529216486895
// right or absent: r.zeros[7] = 0
void stop(void);
typedef int v8 __attribute__((vector_size(32)));
struct rec { v8 zeros; long long wide; int key; };
volatile int one = 1;
__attribute__((noinline)) int f(void) {
  struct rec r;
  r.zeros = (v8){0};
  r.wide = 0x123456789abcdef;
  r.key = one;
  stop();
  return r.key;
}
int main(void) { return f() != 1; }
