/* Device functions, private arrays, and frames of every kind. */
#include "ids.h"
#define CALLED __attribute__((noinline))

typedef struct {
  int low, high;
  long total;
} Summary;

CALLED int pick(private const int *table, int index) {
  int wrapped = index & 15;
  return table[wrapped] + index;
}

CALLED int leaf(int seed, int index) {
  int squares[8];
  for (int i = 0; i < 8; i++)
    squares[i] = (seed + i) * (seed + i);
  return squares[index & 7];
}

CALLED int aligned(int seed) {
  int table[16] __attribute__((aligned(128)));
  for (int i = 0; i < 16; i++)
    table[i] = seed * i;
  return pick(table, seed) + 1;
}

CALLED Summary summarize(global const int *values, int count) {
  int window[16];
  Summary summary = {0x7fffffff, 0, 0};
  for (int i = 0; i < count; i++) {
    int value = values[i];
    window[i & 15] = value;
    int picked = pick(window, value);
    summary.low = picked < summary.low ? picked : summary.low;
    summary.high = picked > summary.high ? picked : summary.high;
    summary.total += value;
  }
  return summary;
}

CALLED int forward(int seed) { return leaf(seed, seed + 1); }

kernel void survey(global long *out, global const int *in, int count) {
  uint id = global_id();
  int history[16];
  for (int i = 0; i < 16; i++)
    history[i] = in[id + i];
  int first = pick(history, count);
  Summary summary = summarize(in + id, first);
  int extra = forward(summary.low) + aligned(summary.high);
  out[id] = summary.total + extra + first;
}
