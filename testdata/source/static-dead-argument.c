// build: x86-64: -O2
// shown: spare = 77
// shown: used = 5
// shown: last = 9
void stop(void);
volatile int in = 5, out;
static __attribute__((noinline)) int callee(int spare, int used, int last) {
  out = used; out = last;
  stop();
  return out;
}
int main(void) { int u = in; out = callee(77, u, u + 4); return callee(78, u + 1, u) + u; }
