void stop(void);
volatile int in = 5, a, b, c;
__attribute__((noinline)) void fail(int n) {
  int why = 0;
  if (n < 3) { a = n; why = 1; c = 1; stop(); c = 2; }
  else { b = n; b = 7; why = 2; c = 1; stop(); c = 2; }
}
int main(void) { fail(in); return 0; }
