// A program in C, C++ and assembler, with thread-local data and a function that two objects share.

#include <stdio.h>

int first(int seed), second(int seed), zero(void);

int total;
_Thread_local int notes;

__attribute__((noinline)) void note(int value) {
  notes++;
  total += value;
}

int main(void) {
  int sum = first(5);
  sum += second(3);
  printf("total %d\n", total);
  return sum == total && notes == 2 ? zero() : 1;
}
