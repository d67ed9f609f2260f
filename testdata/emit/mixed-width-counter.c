// Strength reduction states an `int` as its first value less a 64-bit counter.
// build: x86-64: -O2
// shown: left = 7
void stop(void);
char out[16];
volatile int count = 9;
volatile int zero;
__attribute__((noinline)) int fill(char *p, int end) {
  int first = count, at = zero, left = first;
  do {
    if (at == 2) stop();
    p[at] = count;
    at++;
    if (at == end) break;
  } while (--left != 0);
  return at + first;
}
int main(void) { return fill(out, 12) != 18; }
