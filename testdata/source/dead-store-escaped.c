void stop(void);
volatile int in = 5;
__attribute__((noinline)) int peek(const int *p) { return *p + in; }
__attribute__((noinline)) int work(int n) {
  int slot = n;
  int *view = &slot;
  int r = peek(view);
  *view = 40;
  stop();
  return r;
}
int main(void) { return work(in) != 10; }
