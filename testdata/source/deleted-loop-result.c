void stop(void);
volatile int in = 6;
__attribute__((noinline)) int grow(int n) {
  int acc = 1, i;
  for (i = 0; i < n; i++)
    acc += n + 1;
  stop();
  return acc;
}
int main(void) { return grow(in) != 43; }
