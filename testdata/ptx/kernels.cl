// OpenCL's address spaces, on variables and on pointers.
constant int weights[3] = {1, 2, 1};

__attribute__((noinline)) void observe(private int *data) { *data = *data * 3 + 1; }

static int weigh(local const int *row, int at) {
  int total = 0;
  for (int k = 0; k < 3; k++) total += row[at + k] * weights[k];
  return total;
}

kernel void histogram(global int *out, constant int *in, int at) {
  local int bins[16];
  int recent[4] = {at};
  int4 lanes = (int4)(at, in[0], in[1], in[2]);
  bins[at] = in[at];
  observe(recent);
  {
    int recent = weigh(bins, at);
    observe(&recent);
    out[at] = recent + lanes.y * lanes.w;
  }
}
