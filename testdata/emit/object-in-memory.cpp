// An object that is both in a register and in memory must have an address, for its methods.
// build: x86-64: -O2
// debuggers: gdb
// shown: (long)&owner != 0 = 1
// shown: *owner.pointer = 42
extern "C" void stop(void);
struct Owner {
  int *pointer;
  int &operator*() const { return *pointer; }
};
__attribute__((noinline)) int f(long, long, long, long, long, long, Owner owner) {
  int first = *owner;
  stop();
  return first + *owner;
}
int answer = 42;
int main() { return f(0, 0, 0, 0, 0, 0, {&answer}) != 84; }
