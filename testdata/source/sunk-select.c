// build: x86-64: -O2
// shown: code = 1
void stop(void);
volatile int in = 5;
__attribute__((noinline)) int work(int n, int bad) {
  int code = n;
  if (bad) code = 1;
  stop();
  if (in > 9) in = 0;
  return code;
}
int main(void) { return work(in, in) != 1; }
