void stop(void);
volatile int cnt = 6;
__attribute__((noinline)) int use(unsigned v) { __asm__ volatile("" : : "r"(v)); return --cnt > 0; }
__attribute__((noinline)) void f(void) {
  for (unsigned i = 0;; i++) {
    unsigned next = i + 2, low = i & 3;
    if (cnt == 1) stop();
    if (!use(i * 1000)) break;
  }
}
int main(void) { f(); return 0; }
