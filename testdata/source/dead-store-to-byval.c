void stop(void);
struct rec { long long key, sum, len; };
__attribute__((noinline)) long long f(struct rec r, int n) {
  r.sum += n;
  stop();
  return r.key + r.sum;
}
int main(void) { return f((struct rec){1, 5, 9}, 3) != 9; }
