// build: x86-64: -O2
// shown: first = 10
void stop(void);
const int table[4] = {5, 10, 15, 20};
int in = 1;
__attribute__((noinline)) int f(int i) {
  int first = table[i];
  stop();
  return i;
}
int main(void) { return f(in) != 1; }
