// The counter's last value is computed anew, and then loses the bits that nothing after the loop reads.
void stop(void);
volatile unsigned in = 0x11173, out;
int main(void) {
  int n = (in & 3) + 1, i = 0, far = 5;
  do
    stop();
  while (++i < n);
  for (; far < 5 + 3 * n; far += 3)
    stop();
  stop();
  out = i & 1;
  out = far & 7;
  return 0;
}
