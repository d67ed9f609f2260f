// `fill` writes `count` before it reads anything, so LLVM deletes the caller's store to it.
void stop(void);
volatile int in = 5;
struct tally {
  int kept, count;
};
__attribute__((noinline)) void fill(struct tally *restrict tally, int n) {
  stop();
  tally->count = n;
  stop();
  in = tally->kept;
}
int main(void) {
  struct tally own = {in, 1};
  fill(&own, 2);
  own.count = 77;
  fill(&own, 3);
  return own.count != 3;
}
