void stop(void);
volatile int in = 5;
struct blk { int v[20]; };
__attribute__((noinline)) void fill(struct blk *b) { for (int i = 0; i < 20; i++) b->v[i] = in + i; }
__attribute__((noinline)) int take(struct blk *b) { return b->v[in]++; }
__attribute__((noinline)) int work(void) {
  struct blk orig;
  fill(&orig);
  struct blk copy = orig;
  int r = take(&copy);
  stop();
  return r + take(&copy);
}
int main(void) { return work() != 21; }
