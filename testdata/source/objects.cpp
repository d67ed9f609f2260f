// Objects that live in memory until their methods are inlined: iterators, closures and guards.
extern "C" void stop(void);
volatile int in = 5, out;

struct Point {
  int x, y;
  Point operator+(const Point &other) const { return {x + other.x, y + other.y}; }
  void scale(int by) {
    x *= by;
    stop();
    y *= by;
  }
};

struct Counter {
  int at, step;
  int operator*() const { return at; }
  Counter &operator++() { return at += step, *this; }
  bool operator!=(const Counter &end) const { return at < end.at; }
};

struct Range {
  int low, high;
  Counter begin() const { return {low, 2}; }
  Counter end() const { return {high, 0}; }
};

struct Guard {
  int &depth;
  Guard(int &counted) : depth(counted) { depth++; }
  ~Guard() {
    depth--;
    stop();
  }
};

struct Matrix {
  long cells[6];
};

template <typename Each> static void repeat(int times, Each each) {
  for (int turn = 0; turn < times; turn++)
    each(turn);
}

template <typename T> static void exchange(T &a, T &b) {
  T held = a;
  a = b;
  stop();
  b = held;
}

__attribute__((noinline)) int walk(int count) {
  Point sum = {1, count};
  Range range = {count, count + 7};
  for (int value : range) {
    Point step = {value, value * 3};
    stop();
    sum = sum + step;
    if (value & 4)
      sum.scale(2);
  }
  stop();
  return sum.x ^ sum.y;
}

__attribute__((noinline)) int capture(int seed) {
  int total = seed, depth = 0;
  short last = -1;
  repeat(in - 2, [&](int turn) {
    Guard guard(depth);
    total += turn * seed;
    stop();
    last = total;
  });
  stop();
  return total + last;
}

__attribute__((noinline)) Matrix fill(long first) {
  Matrix made = {};
  stop();
  for (int cell = 0; cell < 6; cell++)
    made.cells[cell] = first + cell;
  stop();
  made.cells[0] = -1;
  return made;
}

__attribute__((noinline)) long shuffle(int a, int b) {
  Point left = {a, b}, right = {b + 1, a - 9};
  exchange(left, right);
  exchange(left.x, b);
  Matrix first = fill(a);
  Matrix second = first;
  second.cells[2] = b;
  stop();
  first = fill(left.y);
  stop();
  return first.cells[in] + second.cells[in - 3] + right.x;
}

__attribute__((noinline)) void fail(int code) {
  stop();
  if (code & 1)
    throw code;
}

__attribute__((noinline)) int recover(int tries) {
  int stage = 0, depth = 3;
  for (int attempt = 0; attempt < tries; attempt++) {
    try {
      Guard guard(depth);
      stage = 1;
      fail(attempt * 2);
      stage = 2;
      fail(attempt);
      stage = 3;
    } catch (int code) {
      stop();
      out = code;
    }
    stop();
  }
  return depth;
}

int main() {
  out = walk(in);
  out = capture(in);
  out = shuffle(in, in + 3);
  out = recover(in - 2);
}
