// All bits of `masked` are passed, but to a parameter that is taken away.
void stop(void);
volatile unsigned in = 300, out;
static __attribute__((noinline)) void sink(unsigned long long unread, unsigned low) { out = low; }
static inline void work(unsigned long long masked) {
  stop();
  sink(masked, masked & 7);
  stop();
}
int main(void) {
  unsigned whole = in;
  work(255ull & whole);
  return 0;
}
