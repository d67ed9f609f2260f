void stop(void);
int data[256];
volatile int in = 3;
__attribute__((noinline)) int ramp(int k) {
  int i = 0, last = -1;
  for (; i < 256; i++) {
    data[i] = i + k;
    last = i;
  }
  stop();
  return 1;
}
int main(void) { return ramp(in) != 1; }
