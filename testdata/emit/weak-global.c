// Another unit's definition takes the place of a weak or a common one.
// build: x86-64 arm thumb aarch64 riscv64: -O2 -fcommon
// units: -DWEAK | -DSTRONG
// shown: verbosity = 7
// shown: tentative = 8
// shown: table[1] = 10
void stop(void);
#ifdef STRONG
int verbosity = 7, tentative = 8, table[2] = {9, 10};
#else
__attribute__((weak)) int verbosity = 1, table[2] = {2, 3};
int tentative;
__attribute__((noinline)) int f(void) { stop(); return verbosity + tentative + table[1]; }
int main(void) { return f() != 25; }
#endif
