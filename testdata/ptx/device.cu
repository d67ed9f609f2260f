// A kernel for cuda-gdb to stop in. Each `is` comment gives a value in thread 0 at the line `STOP`.
#define DEVICE __attribute__((device))

DEVICE int launches = 40;
__attribute__((constant)) int taps[2] = {3, 5};
__attribute__((shared)) int tile[2];

DEVICE __attribute__((noinline)) void consume(int *data) { *data += taps[1]; }

extern "C" __attribute__((global)) void probe(int *out, int count) {
  int at = __nvvm_read_ptx_sreg_tid_x();
  int scaled = count * taps[0];
  int window[2] = {count, scaled};
  tile[at] = scaled + 1;
  launches += 2;
  consume(window);
  __nvvm_bar_sync(0);
  out[at] = tile[at] + scaled + window[0] + count; // STOP
}

// is count = 7
// is at = 0
// is scaled = 21
// is window[0] = 12
// is window[1] = 21
// is tile[0] = 22
// is taps[1] = 5
// is launches = 42
