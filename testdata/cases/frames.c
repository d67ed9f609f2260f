// Frames that the stack pointer alone cannot describe. Each stops with its locals filled in.
#include <alloca.h>

struct wide { int words[20]; };

__attribute__((noinline)) void stop(void *a, void *b, void *c) {
  __asm__ volatile("" : : "r"(a), "r"(b), "r"(c) : "memory");
}

__attribute__((noinline)) void fill(int *array, int n, int first) {
  for (int i = 0; i < n; i++) array[i] = first + i;
}

__attribute__((noinline)) int with_alloca(int n) {
  int plain = 11;
  int *block = alloca(n * sizeof(int));
  block[0] = 12, block[n - 1] = 13;
  stop(&plain, block, 0);
  return plain + block[n - 1];
}

__attribute__((noinline)) int with_array(int n) {
  int plain = 21;
  int array[n];
  fill(array, n, 22);
  stop(&plain, array, 0);
  return plain + array[n - 1];
}

__attribute__((noinline)) int aligned(int a, int b, int c, int d, int passed) {
  int plain = 31;
  _Alignas(64) int line[2] = {32, 33};
  stop(&plain, line, &passed);
  return plain + line[1] + passed + a + b + c + d;
}

__attribute__((noinline)) int with_all(int n, struct wide copy) {
  int plain = 41;
  _Alignas(64) int line[2] = {42, 43};
  int array[n];
  fill(array, n, 44);
  stop(&plain, line, array);
  stop(&copy, 0, 0);
  return plain + line[1] + array[n - 1];
}

int main(int count, char **arguments) {
  int n = count + 2;
  struct wide wide = {{[0] = 48, [19] = 49}};
  int sum = with_alloca(n) + with_array(n) + aligned(n, n, n, n, n + 31) + with_all(n, wide);
  return sum != 24 + 45 + 110 + 130;
}
