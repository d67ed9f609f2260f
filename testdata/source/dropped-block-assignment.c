void stop(void);
volatile int in = 5;
__attribute__((noinline)) int step(int n) {
  int state = 9;
  for (int k = 0; k < 2; k++) {}
  if ((state = 4) > 6)
    return 0;
  for (int k = 0; k < 2; k++) {}
  stop();
  return n;
}
int main(void) { return step(in) != 5; }
