void stop(void);
volatile int seen, in = 1;
__attribute__((noinline)) int settle(const int *p, const int *end, int fee, int bonus) {
  int balance = 1000;
  for (; p != end; p++) {
    int amount = *p;
    seen = balance + fee;
    stop();
    balance = balance + amount + bonus;
    stop();
  }
  return balance;
}
int paid[] = {200, 300, 400};
int main(void) { return settle(paid, paid + in + 2, in + 14, in + 6) != 1921; }
