// Loads the plugin into each process that has the right LLVM in it.
//
// This library goes in LD_PRELOAD, so it reaches clang, the linker and rustc
// without a change to any command line. It does not depend on LLVM, and does
// nothing in any other program. PLUGIN_NAME, PROBE_VARIABLE and PROBE_ANSWER
// are defined on the command line that builds it.

#include "llvm/Config/llvm-config.h"
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __powerpc__
#error "__libc_start_main has other parameters on this host"
#endif

typedef int MainFn(int, char **, char **);
typedef int StartFn(MainFn *, int, char **, void *, void *, void *, void *);
typedef void *OpenFn(const char *, int);
typedef void VersionFn(unsigned *, unsigned *, unsigned *);

static MainFn *ProgramMain;

static int hasOurLLVM(void) {
  VersionFn *GetVersion = (VersionFn *)dlsym(RTLD_DEFAULT, "LLVMGetVersion");
  if (!GetVersion) {
    // The program must not find an error that it did not cause.
    dlerror();
    return 0;
  }
  unsigned Major, Minor, Patch;
  GetVersion(&Major, &Minor, &Patch);
  // Patch releases share an ABI.
  return Major == LLVM_VERSION_MAJOR && Minor == LLVM_VERSION_MINOR;
}

static void loadPlugin(void) {
  Dl_info Self;
  if (!hasOurLLVM() || !dladdr((void *)&ProgramMain, &Self))
    return;
  const char *Slash = strrchr(Self.dli_fname, '/');
  int DirectoryLength = Slash ? (int)(Slash + 1 - Self.dli_fname) : 0;
  char Path[PATH_MAX];
  snprintf(Path, sizeof Path, "%.*s%s", DirectoryLength, Self.dli_fname,
           PLUGIN_NAME);
  if (!dlopen(Path, RTLD_NOW))
    fprintf(stderr, "varloc: warning: keeping LLVM's locations: %s\n",
            dlerror());
  else if (getenv(PROBE_VARIABLE))
    fputs(PROBE_ANSWER "\n", stderr);
}

static int loadThenRun(int Count, char **Arguments, char **Environment) {
  loadPlugin();
  return ProgramMain(Count, Arguments, Environment);
}

// A constructor would be too early: where LLVM is linked statically, its
// initializers run after those of every library.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
int __libc_start_main(MainFn *Main, int Count, char **Arguments, void *Init,
                      void *Fini, void *LinkerFini, void *StackEnd) {
  StartFn *Start = (StartFn *)dlsym(RTLD_NEXT, "__libc_start_main");
  ProgramMain = Main;
  return Start(loadThenRun, Count, Arguments, Init, Fini, LinkerFini, StackEnd);
}

// GNU ld, gold and mold have no LLVM until they open LLVMgold.so for LTO.
void *dlopen(const char *File, int Mode) {
  OpenFn *Open = (OpenFn *)dlsym(RTLD_NEXT, "dlopen");
  const char *Slash = File ? strrchr(File, '/') : NULL;
  if (Slash && strcmp(Slash, "/LLVMgold.so") == 0) {
    void *Library = Open(File, Mode | RTLD_GLOBAL);
    if (Library)
      loadPlugin();
    return Library;
  }
  // The return address tells dlopen whose run path to search.
  __attribute__((musttail)) return Open(File, Mode);
}
