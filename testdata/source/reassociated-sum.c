// build: x86-64: -O2
// shown: part = 12
// shown: more = 19
void stop(void);
volatile int in = 5;
__attribute__((noinline)) int sum(int a, int b, int c) {
  int part = a + 7;
  int more = part + c;
  stop();
  return more + b + 100;
}
int main(void) { return sum(in, in + 1, in + 2) != 125; }
