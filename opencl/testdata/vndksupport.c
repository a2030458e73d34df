// Stands in for Android's libvndksupport.so.
#include <dlfcn.h>

void *android_load_sphal_library(const char *name, int flags) { return dlopen(name, flags); }
