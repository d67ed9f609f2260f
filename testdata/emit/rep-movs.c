// A debugger can stop between the rounds of a repeated string instruction.
// build: x86-64: -Oz
// step: f
// shown: d == &to = 1
// shown: s == &from = 1
struct big { long a[16]; } from = {{[9] = 5}}, to, *volatile source = &from, *volatile target = &to;
// Weak, or a caller could leave `*d` stale, and `d` would be hidden.
__attribute__((noinline, weak)) void f(struct big *restrict d, const struct big *restrict s) { *d = *s; }
int main(void) {
  struct big *d = target, *s = source;
  f(d, s);
  return d->a[9] != s->a[9];
}
