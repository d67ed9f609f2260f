// The linker keeps the first unit's copy of each variable, and the second unit means that one too.
// build: x86-64 thumb aarch64 riscv64: -O2
// units: -DFIRST | -DSECOND
// shown: counter = 42
// right or absent: Box<int>::count = 43
// right or absent: *P = 42
// right or absent: calls = 44
extern "C" void stop(void);
inline int counter = 1;
template <class T> struct Box { static int count; };
template <class T> int Box<T>::count = 2;
template <int *P> __attribute__((always_inline)) inline int &tally(bool stops) {
  static int calls;
  if (stops) stop();
  return calls;
}
void set();
#ifdef FIRST
void set() { counter = 42; Box<int>::count = 43; tally<&counter>(false) = 44; }
#else
__attribute__((noinline)) int f() { return tally<&counter>(true) + counter + Box<int>::count; }
int main() { set(); return f() != 129; }
#endif
