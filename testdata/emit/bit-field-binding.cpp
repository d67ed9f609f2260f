// Structured bindings of bit fields.
// build: x86-64 arm: -O0 -std=c++17
// build: x86-64: -O2 -std=c++17
// shown: u = -2
// shown: v = 17
// shown: w = -5
extern "C" void stop(void);
struct BF { int a : 3; unsigned b : 5; int c : 20; };
__attribute__((noinline)) int f(BF q) {
  auto [u, v, w] = q;
  stop();
  return u + v + w;
}
int main() { return f({-2, 17, -5}) != 10; }
