// Assertions for the C clients.
#include <anylane.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Several threads may fail at once, and only one may call exit.
static void stop(void) {
  fflush(stdout);
  _Exit(1);
}

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), stop()))

// The last argument of the call is &error.
#define EXPECT(want, phrase, call)                                                            \
  do {                                                                                        \
    char *error = "not set";                                                                  \
    anylane_status got = call;                                                                \
    if (got != want || (want == ANYLANE_OK ? !!error : !error || !strstr(error, phrase))) {   \
      printf("line %d: status %d: %s\n", __LINE__, got, error ? error : "");                  \
      stop();                                                                                 \
    }                                                                                         \
    anylane_free(error);                                                                      \
  } while (0)
#define OK(call) EXPECT(ANYLANE_OK, "", call)
