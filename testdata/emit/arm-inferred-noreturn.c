// `die` never returns, so it saves no register. Its caller's unit does not know that.
// build: arm thumb: -O2 -fno-omit-frame-pointer
// build: arm thumb: -O2
// units: -DCALLER | -DDIE
// frame: f
// right or absent: x = 3
// right or absent: y = -7
// right or absent: (int)z = 9
void stop(void), exit(int), die(int);
int get(int);
#ifdef DIE
int get(int v) { return v; }
volatile int a = 111, b = 222, c = 333;
volatile double d = 444;
void die(int code) { int p = a, q = b, r = c; double s = d; stop(); a = p; b = q; c = r; d = s; exit(0); }
#else
volatile double nine = 9;
__attribute__((noinline)) int f(void) {
  int x = get(3), y = get(-7);
  double z = nine;
  die(1);
  nine = z;
  return x * y;
}
int main(void) { return f() + 1; }
#endif
