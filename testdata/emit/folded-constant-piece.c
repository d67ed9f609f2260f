// A member is a masked constant, whose conversion instruction selection folds into it.
// build: x86-64: -O2
// shown beside a hole: token.length = 6
void stop(void);
struct token { const char *text; unsigned length; };
const char *volatile seen;
void name(const char *text, unsigned long length) {
  struct token token = {text, (unsigned)length & 0x3fffffff};
  stop();
  seen = token.text;
}
int main(void) { name("BINARY", 6); return 0; }
