void stop(void);
volatile int in = 0, out;
__attribute__((noinline)) int work(void) {
  int opened = 0;
  if (in) goto done;
  opened = 1;
done:
  stop();
  if (opened) out = 3;
  return 0;
}
int main(void) { return work(); }
