// Exercises: a variable in an argument register, read in the frame that gdb makes for a tail call.
// Right answer: count = 5, or unavailable.

volatile int sink;
__attribute__((noinline)) void stop(void) { sink = 0; }
__attribute__((noinline)) void scramble(int x) { sink = x; stop(); sink = 1; }
__attribute__((noinline)) void middle(int x) { scramble(x + 900); sink = 2; }
__attribute__((noinline)) void f(void) {
  int count = sink + 5;
  middle(count);
}
int main(void) { f(); return sink - 2; }
