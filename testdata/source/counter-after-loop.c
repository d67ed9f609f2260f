// The loop is deleted, so its counters follow from its test.
// build: x86-64 aarch64 arm: -O2
// shown: i = 6
// shown: odd = 13
// shown: sum = 42
// shown: left = 0
void stop(void);
volatile int in = 6;
__attribute__((noinline)) int work(int n) {
  int i, odd = 1, sum = 0;
  unsigned left = n;
  for (i = 0; i < n; i++) {
    odd += 2;
    sum += n + 1;
  }
  while (left != 0)
    left--;
  stop();
  return n;
}
int main(void) { return work(in) != 6; }
