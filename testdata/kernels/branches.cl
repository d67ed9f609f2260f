/* Lanes that part ways: branches, loops that lanes leave one by one, and local memory. */
#include "ids.h"

kernel void choose(global int *out, global const int *in, int limit) {
  uint id = global_id();
  int x = in[id];
  int kind = 0;
  int result;
  if (x > limit) {
    kind = 1;
    int excess = x - limit;
    result = in[excess & 255] * excess;
    out[id + 512] = excess;
  } else {
    kind = 2;
    int room = limit - x;
    result = room / (x | 1);
    out[id + 1024] = room;
  }
  out[id] = result;
  out[id + 256] = x;
}

kernel void collatz(global uint *out, global const uint *in) {
  uint id = global_id();
  uint n = in[id];
  uint steps = 0;
  uint peak = n;
  for (uint round = 1; n > 1; round++) {
    n = n & 1 ? 3 * n + 1 : n / 2;
    if (n > peak) {
      peak = n;
      out[id + 256] = round;
    }
    steps = round;
  }
  out[id] = steps + peak;
}

kernel void reduce(global int *sums, global const int *in) {
  local int partial[GROUP];
  uint lane = local_id();
  local int *mine = &partial[lane];
  *mine = in[global_id()];
  for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
    group_barrier();
    if (lane < stride) {
      int other = partial[lane + stride];
      *mine += other;
    }
  }
  if (lane == 0)
    sums[global_id() / GROUP] = partial[0];
}
