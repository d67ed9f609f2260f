void stop(void);
volatile int in = 16, out;
__attribute__((noinline)) int pump(int n) {
  int i = 0, cur = -1;
  do { cur = i; out = cur; } while (++i < n);
  stop();
  return 1;
}
int main(void) { return pump(in) != 1; }
