// A debugger makes up a frame for a tail call, whose memory the callee has reused.
// build: x86-64 arm aarch64 riscv64: -O2
// frame: f
// right or absent: t[0] = 10
// right or absent: t[3] = 13
void stop(void);
volatile int sink;
__attribute__((noinline)) int g(int v) {
  volatile int junk[8] = {-1, -1, -1, -1, -1, -1, -1, -1};
  stop();
  return junk[v & 7];
}
__attribute__((noinline)) int f(int i) {
  int t[4];
  for (int k = 0; k < 4; k++) t[k] = 10 + k + sink;
  return g(t[i]);
}
int main(void) { sink = f(sink + 1); return 0; }
