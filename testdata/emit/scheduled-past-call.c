// The scheduler moves additions below the calls, and their debug values with them.
// build: arm thumb x86-64 aarch64 riscv64: -O2
// right or absent: sum = 12
void stop(void);
int in = 5, more[4] = {1, 2, 3, 4};
__attribute__((noinline)) unsigned get(int n) { return in += n; }
void (*volatile use)(long long);
static void nothing(long long x) {}
__attribute__((noinline)) void f(void) {
  long long sum = get(0);
  sum += get(more[1]);
  stop();
  sum += get(more[2]);
  sum += get(more[3]);
  use(sum);
}
int main(void) { use = nothing; f(); return 0; }
