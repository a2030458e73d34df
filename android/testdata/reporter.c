// Another thread installs a crash reporter's handlers while a driver builds a program and installs its own. The driver is
// opencl/testdata/driver.c with TAKES_SIGNALS.
#include <pthread.h>
#include <signal.h>

#include "expect.h"

static void earlier(int number) { _Exit(number); }
static void report(int number) { _Exit(100 + number); }

static void install(int number, void (*handler)(int)) {
  CHECK(!sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL));
}

static void (*handler_of(int number))(int) {
  struct sigaction action;
  CHECK(!sigaction(number, NULL, &action));
  return action.sa_handler;
}

static void *start_reporter(void *unused) {
  install(SIGSEGV, report);  // over the driver's
  install(SIGABRT, report);  // which the driver leaves alone
  return unused;
}

static int builds;

void during_build(void) {
  pthread_t thread;
  if (builds++ == 0) CHECK(!pthread_create(&thread, NULL, start_reporter, NULL) && !pthread_join(thread, NULL));
}

int main(void) {
  install(SIGFPE, earlier);
  install(SIGUSR1, earlier);
  char *text;
  OK(anylane_diagnose(0, &text, &error));
  CHECK(builds > 0);
  CHECK(handler_of(SIGSEGV) == report && handler_of(SIGABRT) == report);
  CHECK(handler_of(SIGFPE) == earlier && handler_of(SIGUSR1) == earlier);
  puts("passed");
}
