// The other half of a program with `globals.cpp`.

int other(int);
int length(const char *text) { return *text; }
int main(int count, char **arguments) { return other(count); }
