// build: x86-64: -O2
// shown: *pair[0] = 5
// shown: *pair[1] = 6
void stop(void);
volatile int in = 5;
struct node { int pad, key; };
__attribute__((noinline)) int first(struct node *l, struct node *r) {
  int *pair[2];
  int k = 1;
  pair[1 - k] = &l->key;
  pair[k] = &r->key;
  stop();
  return *pair[0] + r->pad;
}
int main(void) { struct node a = {0, in}, b = {0, in + 1}; return first(&a, &b) != 5; }
