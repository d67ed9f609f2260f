// Assembly that moves the stack pointer and then calls.
// build: x86-64 arm: -O0
// build: x86-64 thumb: -O2 -fno-omit-frame-pointer
// frame: f
// shown: x = 3
// shown: y = -7
void stop(void);
__attribute__((noinline)) int f(int a) {
  volatile int x = a, y = -7;
#ifdef __x86_64__
  // The usual way to call from inline assembly: step over the red zone first.
  __asm__ volatile("sub $128, %%rsp\n call stop\n add $128, %%rsp" ::: "memory", "cc", "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
#else
  __asm__ volatile("push {r0-r3}\n bl stop\n pop {r0-r3}" ::: "memory", "cc", "r12", "lr");
#endif
  return x + y;
}
int main(void) { return f(3) != -4; }
