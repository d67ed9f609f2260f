#include "shared.h"

extern "C" int first(int seed) { return scaled(seed, 3) + 1; }
