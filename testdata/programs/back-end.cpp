// Something for each late pass of a back end to act on. It needs no header, and is never run.

#pragma clang diagnostic ignored "-Watomic-alignment"

extern "C" int next(int), other(int, int);
extern "C" void fill(void *, unsigned);
[[noreturn, gnu::cold]] void fail(int);
extern volatile int sink;

// Loops that become hardware loops, vector code or one instruction.
int dot(const short *a, const short *b, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) {
    int product = a[i] * b[i];
    sum += product;
  }
  return sum;
}

void scale(float *__restrict to, const float *__restrict from, float factor, int count) {
  for (int i = 0; i < count; i++) {
    float scaled = from[i] * factor + 1.5f;
    to[i] = scaled;
  }
  int last = next(count);
  sink = last;
}

unsigned hash(const unsigned char *text, unsigned rounds) {
  unsigned state = 2166136261u;
  for (unsigned round = 0; round < rounds; round++)
    for (const unsigned char *at = text; *at; at++) {
      unsigned mixed = state ^ *at;
      state = mixed * 16777619u + round;
    }
  return state;
}

// A jump table, short branches to predicate, and a cold path.
int step(int opcode, int left, int right) {
  int result = left;
  switch (opcode) {
  case 0: result = left + next(right); break;
  case 1: result = left - next(right); break;
  case 2: result = other(left, right) * 0x12345679; break;
  case 3: result = left / right; break;
  case 4: result = left < right ? left : right; break;
  case 5: return other(right, left);
  case 6: if (left > 3) sink = right; else sink = left + 7; break;
  default: fail(opcode);
  }
  int doubled = result * 2;
  return next(doubled) + result;
}

// Repeated sequences, to outline.
#define REPEAT(name, seed)                                                                         \
  int name(volatile int *cells, int x) {                                                           \
    int first = cells[0] + x;                                                                      \
    cells[1] = first;                                                                              \
    int second = cells[2] ^ first;                                                                 \
    cells[3] = second;                                                                             \
    int third = cells[4] * second;                                                                 \
    cells[5] = third;                                                                              \
    return third + seed;                                                                           \
  }
REPEAT(repeat1, 1) REPEAT(repeat2, 2) REPEAT(repeat3, 3) REPEAT(repeat4, 4)

// Frames that are large, realigned and dynamic.
int large(int index) {
  char buffer[40000];
  alignas(64) int aligned[16];
  fill(buffer, sizeof buffer);
  fill(aligned, sizeof aligned);
  int found = buffer[index] + aligned[index & 15];
  return next(found) + index;
}

int dynamic(unsigned size, int early) {
  if (early) return size;
  char *bytes = static_cast<char *>(__builtin_alloca(size));
  fill(bytes, size);
  int ends = bytes[0] + bytes[size - 1];
  return ends;
}

// Spills, and values in two registers.
long long pressure(long long wide, double real, int x) {
  int a = next(x), b = next(a), c = next(b), d = next(c), e = next(d), f = next(e), g = next(f);
  int h = next(g), i = next(h), j = next(i);
  long long product = wide * a + b;
  double half = real / 2 + c;
  sink = other(d + e, f ^ g) + h * i - j;
  return product + static_cast<long long>(half) + a + b + c + d + e + f + g + h + i + j;
}

// Indirect calls and jumps, and a callee whose registers are known.
struct Shape {
  virtual int area(int) const;
};

[[gnu::noinline]] static int leaf(int x) { return x * 3 + sink; }

int indirect(int (*callback)(int), const Shape &shape, int x) {
  int kept = x + 11;
  int small = leaf(x);
  int called = callback(small + kept);
  int area = shape.area(called);
  return callback(area + kept);
}

int threaded(const unsigned char *code) {
  static void *const labels[] = {&&add, &&call, &&done};
  int total = 0;
  goto *labels[*code++];
add:
  total += *code++;
  goto *labels[*code++];
call:
  total = next(total);
  goto *labels[*code++];
done:
  return total;
}

// Thread-local and atomic data, variable arguments, and inline assembly.
#if __has_feature(tls)
thread_local
#endif
static int depth;
int counter;

int count(int many, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, many);
  int before = depth++;
  while (many--) {
    int amount = __builtin_va_arg(list, int);
    before += __atomic_fetch_add(&counter, amount, __ATOMIC_SEQ_CST);
  }
  __builtin_va_end(list);
  int hidden = before;
  __asm__ volatile("nop" : "+r"(hidden));
  return hidden + before;
}

// Landing pads.
struct Guard {
  int id;
  ~Guard() { sink = id; }
};

int guarded(int x) {
  Guard guard{x};
  int attempt = x + 1;
  try {
    attempt = next(attempt);
    if (attempt < 0) throw attempt;
  } catch (int thrown) {
    return other(thrown, attempt);
  }
  return attempt;
}
