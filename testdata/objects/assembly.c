// Assembly that defines functions and names, and statements whose length only the assembler knows.
#ifdef __x86_64__
#define RETURN "ret"
#else
#define RETURN "bx lr"
#endif
__asm__(".text\n.globl outer\n.type outer, %function\nouter: " RETURN "\n.size outer, .-outer\n"
        ".set other_name, ext");
int outer(int), other_name(int), ext(int);
extern volatile int sink;

int calls(int x) { return outer(x) + other_name(x) + x; }
int same(int) __attribute__((alias("calls")));

void adjacent(int x) {
  __asm__ volatile("nop");
  __asm__ volatile("nop\nnop");
  sink = x;
  __asm__ volatile("nop");
  for (;;) __asm__ volatile("nop");
}

void directive(int x, int y) {
  sink = x;
  __asm__ volatile(".rept 3\nnop\n.endr");
  for (;;) sink = y;
}

int defines(int x) {
  __asm__ volatile(".pushsection .text.inner, \"ax\"\n.type inner, %function\ninner: " RETURN
                   "\n.popsection");
  return ext(x) + x;
}
