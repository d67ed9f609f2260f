// Exercises: nine unused locals computed from live arguments, in ordinary C.
// Right answer: tenth -10, rem -2, sh -25, negative 1, failed 1, bucket 159, large 1, per 123, least -100.

volatile int sink; volatile unsigned long long wide_sink;
__attribute__((noinline)) void stop(void) { __asm__ volatile("" ::: "memory"); }
__attribute__((noinline)) void f(int a, int b, unsigned u, unsigned long long w) {
  int tenth = a / 10;
  int rem = a % 7;
  int sh = a >> 2;
  int negative = a < 0;
  int failed = b == -1;
  unsigned bucket = (u * 2654435761u) >> 24;
  int large = w > 9;
  unsigned per = u / 1000;
  int least = a < b ? a : b;
  stop();
  sink = a; sink = b; sink = u; wide_sink = w;
}
volatile int va = -100, vb = -1; volatile unsigned vu = 123457; volatile unsigned long long vw = -4096ull;
int main(void) { f(va, vb, vu, vw); return 0; }
