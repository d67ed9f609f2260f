// Two frames above a function that never returns, and so saves no register.
// build: arm thumb: -O2 -fno-omit-frame-pointer
// frame: f
// right or absent: x = 3
// right or absent: y = -7
// right or absent: z = 11
void stop(void), exit(int);
volatile int in[5] = {3, -7, 11, 111, 222};
__attribute__((noinline)) void die(void) {
  int p = in[3], q = in[4];
  stop();
  in[0] = p, in[1] = q;
  exit(0);
}
__attribute__((noinline)) void middle(int fails) { if (fails) die(); }
__attribute__((noinline)) int f(void) {
  int x = in[0], y = in[1], z = in[2];
  middle(in[0]);
  return x * y + z;
}
int main(void) { return f() + 1; }
