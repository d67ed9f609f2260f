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
