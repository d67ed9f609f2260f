// x86's fence is a locked write to the stack, which leaves a spilled variable as it was.
// build: x86-64: -O2
// shown: kept = 42
void stop(void);
volatile int source = 42;
int main(void) {
  int kept = source;
  __asm__ volatile("" ::: "rbx", "rbp", "r12", "r13", "r14", "r15", "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  stop();
  return kept != 42;
}
