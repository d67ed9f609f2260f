void stop(void);
volatile int in = 5;
__attribute__((noinline)) int work(int n) {
  int step = 1, r = n;
  if (n > 3) { step = 8; r = n + step; }
  stop();
  return r;
}
int main(void) { return work(in) != 13; }
