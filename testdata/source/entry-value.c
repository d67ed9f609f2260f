// build: x86-64: -O2
// shown: count = 4
void stop(void);
int out, in = 6;
__attribute__((noinline)) int f(int count) {
  out = count;
  stop();
  return out;
}
int main(void) { int n = in; return f(2 + (n & 3)) + n != 10; }
