// Comes before each file of a program that is linked with `sampled.c`.
void *copy_and_stop(void *to, const void *from, __SIZE_TYPE__ bytes);
