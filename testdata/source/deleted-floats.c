// No code computes these floats. `x` is in a stack slot on x86-64, and in a register on AArch64.
// build: x86-64 aarch64: -O2 -ffp-contract=off
// shown in gdb: (int)(scaled * 8) = -45
// shown in gdb: (int)(mean * 4) = 19
// shown in gdb: whole = -5
// shown in gdb: is_less = 1
void stop(void);
volatile float real = 2.5f;
volatile int in = 7;
__attribute__((noinline)) float work(float x, int n) {
  float scaled = x * -2.25f;
  double mean = (n + (double)x) / 2;
  int whole = scaled;
  int is_less = scaled < x;
  stop();
  return x + n;
}
int main(void) { return work(real, in) != 9.5f; }
