// gdb 13 misreads the offsets in a split unit's lists of version 5, clang's too.
// build: x86-64: -O2 -gsplit-dwarf
// debuggers: lldb
// shown: n = 5
void stop(void);
volatile int in = 5;
__attribute__((noinline)) int work(int n) {
  stop();
  return n;
}
int main(void) { return work(in) != 5; }
