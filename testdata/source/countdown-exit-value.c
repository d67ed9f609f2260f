// build: x86-64: -O2
// shown: left = 11
// shown: total = 51
void stop(void);
volatile int in = 5;
__attribute__((noinline)) int drain(int n) {
  int total = 0, left = 20;
  do {
    total += left;
    left -= 3;
  } while (left > 12);
  stop();
  return total + n;
}
int main(void) { return drain(in) != 56; }
