// The driver of faulty.go. It is linked against Intel's runtime, which supplies every other function.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNDERLYING(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

// The counts since the setting last changed. Tests find the first two by name.
int faulty_builds, faulty_launches;

typedef struct {
  char fault[16];
  int n, turn;
} event;

// count adds one to a counter, and returns the setting with the new count.
static event count(int *counter) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static char last[64];
  const char *setting = getenv("ANYLANE_TEST_FAULT") ?: "";
  event e = {""};
  sscanf(setting, "%15s %d", e.fault, &e.n);

  pthread_mutex_lock(&mutex);
  if (strcmp(setting, last)) {
    snprintf(last, sizeof last, "%s", setting);
    faulty_builds = faulty_launches = 0;
  }
  e.turn = counter ? ++*counter : 0;
  pthread_mutex_unlock(&mutex);
  return e;
}

static bool is(event e, const char *fault) { return !strcmp(e.fault, fault); }

static cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *needed) {
  if (out && room < size) return CL_INVALID_VALUE;
  if (out) memcpy(out, value, size);
  if (needed) *needed = size;
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *out, size_t *needed) {
  event e = count(NULL);
  if (is(e, "abort") && e.n == 0) abort();
  switch (name) {
  case CL_DEVICE_NAME: return answer("Mali-G57", sizeof "Mali-G57", room, out, needed);
  case CL_DEVICE_TYPE: return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), room, out, needed);
  }
  return UNDERLYING(clGetDeviceInfo)(device, name, room, out, needed);
}

cl_int clBuildProgram(cl_program program, cl_uint n, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *data) {
  event e = count(&faulty_builds);
  if (is(e, "reject") && e.turn >= e.n) return CL_BUILD_PROGRAM_FAILURE;
  return UNDERLYING(clBuildProgram)(program, n, devices, options, notify, data);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint n, const cl_event *waits,
                              cl_event *done) {
  event e = count(&faulty_launches);
  if (is(e, "abort") && e.turn == e.n) abort();
  if (is(e, "kill") && e.turn == e.n) raise(SIGKILL);
  if (is(e, "lose") || (is(e, "fail") && e.turn >= e.n)) return CL_OUT_OF_RESOURCES;
  if (is(e, "drop") && e.turn % e.n == 0) return clEnqueueMarkerWithWaitList(queue, n, waits, done);
  return UNDERLYING(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, global, local, n, waits, done);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *into,
                           cl_uint n, const cl_event *waits, cl_event *done) {
  if (is(count(NULL), "lose")) return CL_OUT_OF_RESOURCES;
  return UNDERLYING(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, into, n, waits, done);
}
