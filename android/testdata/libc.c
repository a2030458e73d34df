// Preloaded as libc.so, this has what Android's C library has and glibc lacks.
#define _GNU_SOURCE
#include <dlfcn.h>

int android_get_device_api_level(void) { return 34; }

// On 32-bit Android, RTLD_NOW is 0.
void *dlopen(const char *name, int flags) {
  return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(name, flags || sizeof name > 4 ? flags : RTLD_NOW);
}
