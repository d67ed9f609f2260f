// Shows the effect of many options of clang's back end.

#ifdef BLOB
__asm__(".section .rodata\nblob: .incbin \"blob.bin\"\n.text");
#endif
#ifdef VECTORS
__asm__(".global save\nsave: vpush {d8-d15}\n vfma.f32 s0, s1, s2\n bx lr");
#endif

int zero = 0;
__thread int own;
extern __thread int other;
int fill(char *, int);

int first(int count) {
  char buffer[4096];
  int sum = 0;
  for (int i = 0; i < count; i++)
    sum += fill(buffer, i) + own + other;
  return sum + zero;
}

int second(int seed) {
  int twice = fill(0, seed) * 2;
  return fill(0, twice) + twice;
}
