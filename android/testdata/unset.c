// unset MODEL gives the library variables to fill in that were never set. Such a variable holds what an earlier call left
// on the stack, which is often an address in Go's heap, and Go's collector must not take it for a pointer.
#include <anylane.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

enum { WORDS = 512, ROUNDS = 1000 };
static void *leftovers[WORDS];

static __attribute__((noinline)) void collect_leftovers(void) {
  void *volatile unset[WORDS];
  for (int i = 0; i < WORDS; i++) leftovers[i] = unset[i];
}

int main(int count, char **arguments) {
  anylane_handle model;
  CHECK(count == 2 && !anylane_load(arguments[1], &(anylane_options){.device = "cpu"}, &model, NULL));
  for (int round = 0; round < ROUNDS; round++) {
    collect_leftovers();
    for (int i = 0; i < WORDS; i++) {
      char *error = leftovers[i];
      CHECK(anylane_close(0, &error) == ANYLANE_BAD_HANDLE && strstr(error, "not an open"));
      anylane_free(error);
      anylane_description about = {leftovers[i], leftovers[i], leftovers[i], leftovers[i]};
      CHECK(!anylane_describe(model, &about, NULL) && strstr(about.device, "CPU") && about.input_count == 1);
    }
  }
  puts("passed");
}
