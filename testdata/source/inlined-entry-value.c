void stop(void);
volatile long out;
static inline __attribute__((always_inline)) void inner(long copy) { out = 1; stop(); out = 2; }
__attribute__((noinline)) long outer(long given, long other) {
  out = given;
  long kept = out + other;
  inner(given);
  return kept;
}
int main(void) {
  long start = out + 77;
  out = outer(start, out);
  out = start;
  return 0;
}
