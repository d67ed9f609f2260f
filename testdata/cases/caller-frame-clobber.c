// Exercises: a variable in a call-clobbered register, read from a backtrace while the call is running.
// Right answer: count = 5, or unavailable.
// Run: clang -O2 -g; in gdb: break stop, run, up 3, info locals.

volatile int sink;
__attribute__((noinline)) void stop(void) { sink = 0; }
__attribute__((noinline)) void scramble(int x, int y) { sink = x + y; stop(); sink = 1; }
__attribute__((noinline)) void middle(int x) { scramble(x + 900, 1); sink = 2; }
__attribute__((noinline)) void f(void) {
  int count = sink + 5;
  middle(count);
  sink = 3;
}
int main(void) { f(); return 0; }
