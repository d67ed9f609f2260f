// Each form of location list, for an argument that moves and an array in the frame.
// build: x86-64 riscv64: -O2 -gdwarf-4
// build: x86-64: -O2 -gdwarf-2
// build: x86-64: -O2 -gdwarf64
// build: x86-64: -O2 -gsplit-dwarf -gdwarf-4
// build: x86-64: -O2 -fbasic-block-sections=all
// shown: n = 5
// shown: kept[1] = 6
void stop(void);
volatile int in = 5;
int *volatile seen;
__attribute__((noinline)) int twice(int n) { return 2 * n; }
__attribute__((noinline)) int work(int n) {
  int kept[2] = {twice(n), n + 1};
  seen = kept;
  if (in > 2)
    stop();
  return n + kept[0];
}
int main(void) { return work(in) != 15; }
