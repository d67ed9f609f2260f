// Compresses made-up text with each of LZ4's compressors, and checks that it comes back.

#include <stdio.h>
#include <string.h>

#include "lz4.h"
#include "lz4hc.h"

enum { SIZE = 6000 };
static char plain[SIZE], packed[LZ4_COMPRESSBOUND(SIZE)], unpacked[SIZE];

// Words give matches at many distances, runs give overlapping ones, and noise gives literals.
static void fill(void) {
  static const char *const words[] = {"value ", "register ", "spill ", "scope ", "join ", "loop\n"};
  unsigned seed = 1;
  for (int at = 0; at < SIZE;) {
    seed = seed * 1664525 + 1013904223;
    unsigned choice = seed >> 29, length = 1 + (seed >> 20) % 40;
    if (choice < 6) {
      for (const char *word = words[choice]; *word && at < SIZE;) plain[at++] = *word++;
    } else {
      while (length-- && at < SIZE) plain[at++] = choice == 6 ? '=' : seed * (length + 3) >> 17;
    }
  }
}

static int comes_back(int packed_size) {
  memset(unpacked, 0, SIZE);
  return packed_size > 0 && packed_size < SIZE &&
         LZ4_decompress_safe(packed, unpacked, packed_size, SIZE) == SIZE &&
         memcmp(plain, unpacked, SIZE) == 0;
}

int main(void) {
  static const int levels[] = {2, 4, 9, 12};
  fill();
  int good = comes_back(LZ4_compress_default(plain, packed, SIZE, sizeof packed));
  good &= comes_back(LZ4_compress_fast(plain, packed, SIZE, sizeof packed, 8));
  for (int index = 0; index < 4; index++)
    good &= comes_back(LZ4_compress_HC(plain, packed, SIZE, sizeof packed, levels[index]));
  puts(good ? "LZ4 gives its input back" : "LZ4 does not give its input back");
  return !good;
}
