// lldb shows zeros for a plain missing piece. That is harmless only for padding.
// build: x86-64 aarch64: -O2
// shown: padded.count = 5
// shown in gdb: partial.kept = 6
// never wrong: partial.lost = 5
void stop(void);
volatile int in = 5;
struct padded { char tag; int count; };
struct partial { int kept, lost; };
__attribute__((noinline)) int work(int n) {
  struct padded padded;
  struct partial partial;
  padded.tag = 1, padded.count = n;
  partial.kept = n + 1, partial.lost = in;
  stop();
  return padded.count + partial.kept;
}
int main(void) { return work(in) != 11; }
