#include <string.h>
void stop(void);
volatile int in = 5;
struct row { long v[16]; };
__attribute__((noinline)) void fill(struct row *r) { for (int i = 0; i < 16; i++) r->v[i] = 70 + i + in; }
__attribute__((noinline)) long read(struct row *r) { return r->v[in]; }
__attribute__((noinline)) long work(void) {
  struct row r;
  fill(&r);
  memset(&r.v[2], 0, 12 * sizeof(long));
  stop();
  memset(&r.v[8], 1, 8 * sizeof(long));
  return read(&r);
}
int main(void) { return work(); }
