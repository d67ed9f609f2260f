// Vectors in registers that are wider than a debugger takes the DWARF number to be.

typedef int vector __attribute__((vector_size(BYTES)));
volatile vector sink;
__attribute__((noinline)) void f(vector v, vector w) { sink = v; sink = w; }
int main(void) { f((vector){1, 2, 3, 4, 5, 6, 7, 8}, (vector){0} - 1); }
