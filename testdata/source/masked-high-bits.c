void stop(void);
volatile unsigned in = 5;
__attribute__((noinline)) unsigned low(unsigned kind, unsigned id) {
  unsigned tag = kind << 16;
  unsigned word = tag + id;
  stop();
  return word & 0xff;
}
int main(void) { return low(in, in + 4) != 9; }
