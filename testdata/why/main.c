int work(int, int);
int next(int x) { return x + 1; }
void use(int x) { (void)x; }
int main(int count, char **arguments) { return work(count, 2) == 0; }
