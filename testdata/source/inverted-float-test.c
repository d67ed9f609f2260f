// build: x86-64: -O2
// shown: differs = 1
void stop(void);
volatile float in = 5; volatile int a, b;
__attribute__((noinline)) void work(float x, float y) {
  int differs = x <= y;
  if (differs) { a = 1; stop(); a = 2; } else b = 1;
}
int main(void) { work(in, in + 1); return 0; }
