// Runs `probe(out, 7)` of a cubin in one thread, through the CUDA driver. It needs no CUDA headers.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *driver;

#define CALL(name, ...) check(#name, ((int (*)())dlsym(driver, #name))(__VA_ARGS__))

static void check(const char *name, int status) {
  if (status != 0) {
    fprintf(stderr, "%s: error %d\n", name, status);
    exit(1);
  }
}

int main(int, char **arguments) {
  if (!(driver = dlopen("libcuda.so.1", RTLD_NOW))) {
    fprintf(stderr, "missing the CUDA driver: %s\n", dlerror());
    return 1;
  }
  int device, count = 7, result = 0;
  void *context, *module, *kernel, *out, *none = NULL;
  void *parameters[] = {&out, &count};
  CALL(cuInit, 0);
  CALL(cuDeviceGet, &device, 0);
  CALL(cuCtxCreate_v2, &context, 0, device);
  CALL(cuModuleLoad, &module, arguments[1]);
  CALL(cuModuleGetFunction, &kernel, module, "probe");
  CALL(cuMemAlloc_v2, &out, sizeof result);
  CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, none, parameters, none);
  CALL(cuMemcpyDtoH_v2, &result, out, sizeof result);
  return result != 62;
}
