void stop(void);
unsigned short out;
__attribute__((noinline)) void f(unsigned n) {
  unsigned moved = n - 10;
  stop();
  out = moved ^ n;
}
int main(void) { f(100); return 0; }
