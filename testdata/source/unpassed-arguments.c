// LLVM passes none of the unread arguments, so only the caller can say what they were.
// build: x86-64 aarch64 arm: -O2
// shown: narrow = -6
// shown: wide = 21474836480
// shown: last = 12
void stop(void);
volatile int in = 5, out;
__attribute__((noinline)) int work(signed char narrow, long long wide, int a, int b, int c, int d, int last) {
  out = a;
  stop();
  return out;
}
int main(void) {
  int n = in;
  return work(~n, (long long)n << 32, n, 1, 2, 3, n + 7) != n;
}
