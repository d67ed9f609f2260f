void stop(void);
typedef int v4 __attribute__((vector_size(16)));
typedef int v2 __attribute__((vector_size(8)));
volatile v4 s4; volatile v2 s2;
__attribute__((noinline)) void f(v4 a, v4 b, v2 p, v2 q) {
  v4 c = a + b;
  v2 d = p + q;
  stop();
  s4 = a; s4 = b; s2 = p; s2 = q;
}
int main(void) { f((v4){-1, 1, -1, 2}, (v4){1, 1, 1, 2}, (v2){-1, 1}, (v2){1, 1}); return 0; }
