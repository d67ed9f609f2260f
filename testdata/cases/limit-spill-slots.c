// Exercises: 400 variables live across one call, nearly all spilled.
// Right answer: every variable is 3.
// Run: clang -O2 -g; in gdb: break stop, run, finish, info locals.

volatile long cell = 3, sink;
__attribute__((noinline)) void stop(void) { sink = 0; }
#define TEN(m, p) m(p##0) m(p##1) m(p##2) m(p##3) m(p##4) m(p##5) m(p##6) m(p##7) m(p##8) m(p##9)
#define HUNDRED(m, p) TEN(m, p##0) TEN(m, p##1) TEN(m, p##2) TEN(m, p##3) TEN(m, p##4) \
                      TEN(m, p##5) TEN(m, p##6) TEN(m, p##7) TEN(m, p##8) TEN(m, p##9)
#define ALL(m) HUNDRED(m, a) HUNDRED(m, b) HUNDRED(m, c) HUNDRED(m, d)
#define LOAD(v) long v = cell;
#define KEEP(v) sink = v;
__attribute__((noinline)) void f(void) {
  ALL(LOAD)
  stop();
  ALL(KEEP)
}
int main(void) { f(); return 0; }
