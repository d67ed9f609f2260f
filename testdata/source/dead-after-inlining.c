// build: x86-64: -O2
// shown: digit = 1
void stop(void);
static unsigned scale(unsigned x) { return x / 100; }
unsigned in = 123;
__attribute__((noinline)) unsigned f(unsigned n) {
  unsigned digit = scale(n);
  stop();
  return n;
}
int main(void) { return f(in) != 123; }
