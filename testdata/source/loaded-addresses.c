// lldb would show the address of a global as it is in the file, and not as it is loaded.
// build: x86-64: -O2 -fPIE
// link: -static-pie
// shown in gdb: (int)(third == &table[2]) = 1
// shown in gdb: picked = 3000000
void stop(void);
int table[4];
static const int large[4] = {1000000, 2000000, 3000000, 4000000};
volatile int in = 2;
__attribute__((noinline)) int work(int at) {
  int *third = &table[2], picked = large[at];
  *third = large[in];
  stop();
  return at;
}
int main(void) { return work(in) != 2; }
