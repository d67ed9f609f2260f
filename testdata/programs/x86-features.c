// What x86-64 code has beyond the corpus: vectors, atomics, thread-local data, inline assembly,
// probed, realigned and growing frames, arguments on the stack, and x87 numbers.

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

typedef float Four __attribute__((vector_size(16)));

_Thread_local long calls;
static _Thread_local int depth;
atomic_long total;
volatile int seed = 7;

APART void keep(const void *pointer) { __asm__ volatile("" : : "r"(pointer) : "memory"); }

static float paused(float value) {
  keep(&calls);
  return value;
}

APART float blend(Four left, Four right, float weight) {
  Four mixed = left * weight + right;
  float first = paused(mixed[0]);
  double wide = first + mixed[3];
  keep(&depth);
  return wide * weight;
}

APART int sum(const short *values, int count) {
  int result = 0;
  for (int index = 0; index < count; index++) result += values[index] * (index | 3);
  return result;
}

APART long counted(long amount) {
  long before = atomic_fetch_add(&total, amount);
  long expected = before + amount;
  _Bool swapped = atomic_compare_exchange_strong(&total, &expected, before * 2);
  calls += ++depth;
  return expected + swapped;
}

APART unsigned assembled(unsigned value, int *cell) {
  unsigned turned = value + 1;
  __asm__("bswap %0\n\troll $3, %0 # turn" : "+r"(turned));
  unsigned old = turned * 5;
  __asm__ volatile("lock; xaddl %0, %1" : "+r"(old), "+m"(*cell));
  return old ^ turned;
}

APART unsigned char bytes(unsigned char number, unsigned char divisor, unsigned short pair) {
  unsigned char rest = number % divisor, high = pair >> 8;
  keep(0);
  return rest + high * number;
}

APART long many(long a, int b, long c, int d, long e, int f, long g, short h, double x) {
  if (a == 0) return g;
  long inner = many(a - 1, b * 3, c ^ g, d + h, e - b, f, g + a, h - 1, x / 2);
  keep(&h);
  return inner + a * b + c * d + e * f + g * h + (long)x;
}

APART int probed(int count, int a, int b, int c, int d, int e, int last) {
  char large[100000];
  memset(large, count, count);
  int picked = large[count - 1] * a + b * c;
  keep(large);
  return picked + count + a + b + c + d + e + last;
}

APART int growing(int count, int a, int b, int c, int d, int e, int last) {
  _Alignas(64) int line[16] = {count, last};
  int more[count];
  more[0] = a * b;
  keep(line);
  keep(more);
  return line[1] + more[0] + a + b + c + d + e + last;
}

APART long double varied(int count, ...) {
  va_list list;
  va_start(list, count);
  long double extended = 1;
  unsigned __int128 product = 1;
  while (count--) {
    long next = va_arg(list, long);
    product *= next;
    extended /= next;
  }
  va_end(list);
  return extended + (long)(product >> 64);
}

int main(void) {
  short values[100];
  for (int index = 0; index < 100; index++) values[index] = index * seed;
  int cell = seed;
  long result = blend((Four){1, 2, 3, seed}, (Four){seed, 5, 6, 7}, seed / 4.0f);
  result += sum(values, 90 + seed) + counted(seed) + assembled(seed, &cell);
  result += bytes(200 + seed, seed, 1000 * seed) + many(seed / 2, 2, 3, 4, 5, seed, 7, 8, seed);
  result += probed(seed, seed, 2, 3, 4, seed, 6) + growing(seed, 1, seed, 3, 4, 5, seed);
  result += varied(3, 1L << 40, (long)seed << 30, 9L);
  printf("%ld\n", result);
  return 0;
}
