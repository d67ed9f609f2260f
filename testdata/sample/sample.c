// A small program for a first look. `regenerate` makes the MIR and the object from it.

void log_value(int value);

static int clamp(int value, int limit) { return value > limit ? limit : value; }

int checksum(const unsigned char *bytes, int count, int limit) {
  int sum = 0;
  for (int index = 0; index < count; index++) {
    int byte = bytes[index];
    log_value(byte);
    sum += clamp(byte, limit);
  }
  log_value(sum);
  return sum;
}
