/* Straight code and uniform loops, on values of 8 to 128 bits. */
#include "ids.h"

constant uint weights[4] = {3, 5, 7, 11};

kernel void axpy(global float *y, global const float *x, float a, uint n) {
  uint id = global_id();
  if (id < n) {
    float scaled = a * x[id];
    float sum = scaled + y[id];
    y[id] = sum;
  }
}

kernel void mix(global ulong *words, ulong seed, uint rounds) {
  uint id = global_id();
  ulong state = words[id] ^ seed;
  for (uint round = 0; round < rounds; round++) {
    ulong shifted = state >> 29;
    state = (state ^ shifted) * 0x9e3779b97f4a7c15ul + weights[round & 3];
  }
  uchar low = state;
  short middle = state >> 16;
  words[id] = state + low * middle;
}

kernel void shade(global float4 *pixels, global const double *gain, float4 tint) {
  uint id = global_id();
  float4 pixel = pixels[id];
  double factor = gain[id] * 0.75;
  float grey = (pixel.x + pixel.y + pixel.z) / 3.0f;
  float4 shaded = pixel * tint + (float)(factor * grey);
  pixels[id] = shaded;
}
