// The dead load is from the caller's copy, which nothing writes.
// build: x86-64: -O2
// shown: next = 8
void stop(void);
volatile long in = 7;
struct big { long a, b, c, d; };
__attribute__((noinline)) long work(struct big all) {
  long next = all.c + 1;
  stop();
  return all.a + all.d;
}
int main(void) { return work((struct big){1, 2, in, 4}) != 5; }
