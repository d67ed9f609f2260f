// The caller does not know the dead `r.sum`, which must not hide the other member.
// build: x86-64 arm thumb aarch64 riscv64: -O2
// shown beside a hole: r.key = 1
void stop(void);
struct rec { long key, sum; } in = {1, 5};
long out;
__attribute__((noinline)) long f(struct rec r) {
  out = r.sum;
  stop();
  return r.key;
}
int main(void) { return f(in) != 1; }
