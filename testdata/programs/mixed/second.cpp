#include "shared.h"

extern "C" int second(int seed) { return scaled(seed, 17) - 1; }
