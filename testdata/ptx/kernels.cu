// Kernels that need no CUDA headers: every address space, inlining, nested scopes, and stack
// objects that llc may merge, reorder or delete.
#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global))
#define SHARED __attribute__((shared))
#define CONSTANT __attribute__((constant))

struct Point { float x, y; };
struct Box { Point low, high; char tag; double weight[3]; };

DEVICE int launches;
DEVICE Box bounds;
CONSTANT float taps[4] = {1, 3, 3, 1};
SHARED int votes;
namespace tuning { DEVICE unsigned long long seed = 7; }

extern "C" DEVICE void consume(void *data, int size);

static DEVICE inline int thread() { return __nvvm_read_ptx_sreg_tid_x(); }

static DEVICE inline __attribute__((always_inline)) float blur(const float *row, int at) {
  float window[4];
  float sum = 0;
  for (int k = 0; k < 4; k++) {
    window[k] = row[at + k];
    sum += window[k] * taps[k];
  }
  consume(window, sizeof window);
  return sum / 8;
}

DEVICE __attribute__((noinline)) float area(Box box, int unused) {
  float width = box.high.x - box.low.x;
  float height = box.high.y - box.low.y;
  return width * height;
}

KERNEL void smooth(float *out, const float *in, int count) {
  SHARED float tile[64];
  int at = thread();
  tile[at] = in[at];
  __nvvm_bar_sync(0);
  if (at < count) {
    float left = blur(tile, at);
    float right = blur(in, at + 1);
    out[at] = left + right + area(bounds, at);
  }
  votes = ++launches;
}

// The arrays never live at once, so an optimizer gives them one slot.
KERNEL void phases(int *out, int mode) {
  char name[3] = {'a', 'b', 0};
  alignas(32) long wide[2] = {mode, 1};
  if (mode > 0) {
    int small[4] = {mode};
    consume(small, sizeof small);
    out[0] = small[1];
  } else {
    int large[16] = {mode};
    consume(large, sizeof large);
    {
      short name = large[2];
      consume(&name, sizeof name);
      out[1] = name;
    }
  }
  consume(name, sizeof name);
  consume(wide, sizeof wide);
}

KERNEL void fold(unsigned long long *out, Box box, short step) {
  const int rounds = 5;
  unsigned long long state = tuning::seed;
  bool odd = step & 1;
  for (int i = 0; i < step; i++) {
    unsigned char low = state;
    state = state * 31 + low + out[i];
    if (odd) state ^= box.tag;
  }
  *out = state + rounds + votes;
}

// Every scope of a macro has one line and column.
#define SWAP(a, b) do { int held = a; a = b; b = held; } while (0)

KERNEL void order(int *pair) {
  int held = pair[2];
  if (pair[0] > pair[1]) SWAP(pair[0], pair[1]);
  pair[3] = held;
}
