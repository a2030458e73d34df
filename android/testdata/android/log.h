// As much of the NDK's header as Go's runtime uses.
#include <stdarg.h>

enum { ANDROID_LOG_FATAL = 7 };
int __android_log_vprint(int priority, const char *tag, const char *format, va_list arguments);
