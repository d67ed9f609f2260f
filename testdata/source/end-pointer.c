// build: x86-64: -O2
// shown in gdb: *end = 40
// shown in gdb: *p = 40
void stop(void);
int table[8] = {10, 20, 30, 40};
__attribute__((noinline)) int f(void) {
  int sum = 0, *p = table, *end = p + 3;
  for (; p != end; p++)
    sum += *p;
  stop();
  return sum;
}
int main(void) { return f() != 60; }
