// build: x86-64: -O2
// shown: next = 12
void stop(void);
int out, in = 5;
__attribute__((noinline)) int f(int a, int b) {
  int next = a + b;
  out = next;
  stop();
  return a * b;
}
int main(void) { return f(in, 7) != 35; }
