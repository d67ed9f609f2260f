// Makes many kinds of instruction and relocation. It needs no library headers.
typedef unsigned char u8;
typedef unsigned long long u64;
extern int left, right, table[16];
#if !__has_feature(tls)
#define __thread
#endif
extern __thread int shared;
static __thread int own;
static int near[4], far[4];
extern void *resume;
int ext(int), my_ext(int), say(const char *);

double scale(double x, double y) { return x * y + 2.5; }
float blend(float x, float y, int n) { return x < y ? x / 3.25f : y - n; }
int whole(double x, float y) { return (int)x + (unsigned)y + __builtin_fabs(x); }
int less(int a, int b) { return a < b; }
u64 wide(u64 a, u64 b, int n) { return (a * b >> 7) + (a << n) - (b ^ 81985529216486895); }
int globals(int i) { near[1] += i; far[i & 3] = 5; return left + table[3] + near[i & 3] + far[2]; }
int threads(int i) { own += i; return shared - own; }
int *address(void) { return &right; }
int greet(int i) { return say(i > 9 ? "many" : "few"); }

__attribute__((noinline)) static int first(int x) { return ext(x) + 11; }
__attribute__((noinline)) static int second(int x) { return ext(x) * 13; }
int both(int x) { return first(x) - second(x + 1) + first(x + 2) + second(x + 3); }
int tail(int x) { return x > 40 ? ext(x) : my_ext(x - 70000); }
int indirect(int (**f)(int), int x) { return f[2](x) > 0 ? f[1](x) : 6; }
int (*pointer(int x))(int) { return x ? first : second; }
int spare(int x) { return x | 768; }

int choose(int op, int x) {
  switch (op) {
  case 0: return ext(x) + 1;
  case 1: return my_ext(x) - 8;
  case 2: left = x; return 0;
  case 3: return ext(x + 3) & 255;
  case 5: right = 4; return 4;
  case 6: return x >> 3;
  default: return -1;
  }
}

int lookup(unsigned i) {
  static const short primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
  return primes[i & 7];
}

int threaded(const u8 *op, int x) {
  void *const next[] = {&&add, &&flip, &&done};
  goto *next[*op++];
add: x += 17; resume = &&flip; goto *next[*op++];
flip: x = ext(x); goto *next[*op++];
done: return x;
}

struct bits { unsigned low : 3, middle : 9; int high : 12; short half; signed char tiny; u64 big; };
int fields(struct bits *p, int x) {
  p->middle = x;
  p[-1].half = p->tiny;
  p[1].big += p->high;
  return p->low + p[2].half + __builtin_clz(x) + __builtin_bswap32(x);
}

int atomics(int *p, u8 *q, int x) {
  int old = __atomic_fetch_add(p, 3, __ATOMIC_SEQ_CST);
  __atomic_compare_exchange_n(p + 1, &old, x, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
  __atomic_fetch_or(p + 2, 64, __ATOMIC_RELEASE);
  return __atomic_exchange_n(q, x, __ATOMIC_ACQUIRE) + old;
}

void axpy(float *restrict y, const float *x, float a) {
  for (int i = 0; i < 64; i++) y[i] += a * x[i];
}
void clamp(short *restrict to, const int *from, int n) {
  for (int i = 0; i < n; i++) to[i] = from[i] > 300 ? 300 : from[i] >> 2;
}
unsigned sum(const u8 *p) {
  unsigned total = 0;
  for (int i = 0; i < 32; i++) total += p[i] ^ 21;
  return total;
}
long double extended(long double x, long double y, int n) { return x > y ? x * n : y / x - 1.5; }
int divide(int a, int b, unsigned c) { return a / b + c % 10; }
