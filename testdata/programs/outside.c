// What the generated programs use from another unit.
volatile unsigned in[8] = {5, 2, 7, 300, 1, 70001, 4, 0xfffffffb};
volatile unsigned long long out;
volatile double real = 2.5;
unsigned table[64] = {9, 8, 700, 6, 50000, 4, 3, 2}, spare = 11;
void stop(void);
void touch(unsigned *p) { *p = *p * 3 + 1; }
void look(const void *p) { stop(); }

// Changes the inputs, so that another run takes other paths. Returns zero after some runs.
int next_input(void) {
  static unsigned runs;
  for (int at = 0; at < 8; at++)
    in[at] = in[(at + 3) % 8] * (at % 3 ? 1 : 40503) + runs + at;
  return ++runs < 5;
}
