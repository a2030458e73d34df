// What Go's runtime needs linked into a program, if Android's build is to run on glibc.
#include <stdarg.h>
#include <stdio.h>

// Android reserves the words after the thread pointer, and Go takes one. In a glibc program, these lie there.
__attribute__((used)) static __thread void *reserved[16];

int __android_log_vprint(int priority, const char *tag, const char *format, va_list arguments) {
  return vfprintf(stderr, format, arguments);
}
