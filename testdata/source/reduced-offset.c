void stop(void);
volatile int in = 6;
volatile long table[64];
__attribute__((noinline)) void scan(volatile long *t, long n) {
  for (long i = 0; i < n; i++) {
    long off = i * 3 + 10;
    t[off] = 1;
    stop();
  }
}
int main(void) { scan(table, in); return 0; }
