// Preloaded, this refuses whatever libanylane tries to open, in the words of Android's linker.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static __thread char complaint[1024];
static __thread int refused;

void *dlopen(const char *name, int flags) {
  Dl_info caller;
  refused = dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libanylane.so");
  if (!refused) return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(name, flags);
  snprintf(complaint, sizeof complaint, "dlopen failed: library \"%s\" is not accessible for the namespace \"clns-4\"", name);
  return NULL;
}

char *dlerror(void) {
  if (!refused) return ((char *(*)(void))dlsym(RTLD_NEXT, "dlerror"))();
  refused = 0;
  return complaint;
}
