// A small OpenCL driver for tests. Macros choose what it reports and how its functions are reached. It has no compiler:
// it recognises the tests' few kernels by their text. It is compiled against the Khronos headers and checks its
// arguments, so that a call laid out wrongly for the architecture fails.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#ifndef NAME
#define NAME "Mali-G52"
#endif
#ifndef VERSION
#define VERSION "OpenCL 2.0 test"
#endif
#ifndef EXTENSIONS
#define EXTENSIONS ""
#endif
#ifndef TYPE
#define TYPE CL_DEVICE_TYPE_GPU
#endif
#ifndef PLATFORMS
#define PLATFORMS 1
#endif
#ifndef DEVICES
#define DEVICES 1
#endif
#ifndef UNIFIED
#define UNIFIED 1
#endif
#ifndef PITCH
#define PITCH 16
#endif
// BAD_SUMS computes wrongly, NO_SUB_GROUP_BUILTINS fails to build them, NO_MEMORY cannot allocate and
// FAILED_COMMANDS reports every command as failed.
enum { SOUND, BAD_SUMS, NO_SUB_GROUP_BUILTINS, NO_MEMORY, FAILED_COMMANDS };
#ifndef FAULT
#define FAULT SOUND
#endif

// Each way to learn the lane count has its own answer, so that a test can tell which was taken.
enum { PREFERRED = 4, QUERIED = 8, PROBED = 16, WARP = 32, WAVEFRONT = 64, WAVE = 128 };

static cl_icd_dispatch table;
struct _cl_platform_id { cl_icd_dispatch *dispatch; } static platform = {&table};
struct _cl_device_id { cl_icd_dispatch *dispatch; } static devices[DEVICES + 1];
struct _cl_mem { char *data; size_t size; int owned; };
struct _cl_program { char *source; };
struct _cl_kernel { char *source; void *data; float by; };

static int live;
int live_objects(void) { return live; }

static void *made(size_t size, cl_int *status) {
  if (status) *status = CL_SUCCESS;
  live++;
  return calloc(1, size);
}
static void *refused(cl_int why, cl_int *status) {
  if (status) *status = why;
  return NULL;
}
static cl_int released(void *object) {
  live--;
  free(object);
  return CL_SUCCESS;
}
static cl_int queued(cl_event *event) {
  if (event) *event = made(1, NULL);
  return CL_SUCCESS;
}
static cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *needed) {
  if (needed) *needed = size;
  if (out && room < size) return CL_INVALID_VALUE;
  if (out) memcpy(out, value, size);
  return CL_SUCCESS;
}
#define TEXT(text) return answer(text, strlen(text) + 1, room, out, needed)
#define VALUE(type, ...) return answer((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), room, out, needed)
#define QUERY size_t room, void *out, size_t *needed
#define EVENTS cl_uint waits, const cl_event *wait, cl_event *event

static cl_int getPlatformIDs(cl_uint room, cl_platform_id *out, cl_uint *count) {
  if (count) *count = PLATFORMS;
  if (out) *out = &platform;
  return PLATFORMS ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}
static cl_int getPlatformInfo(cl_platform_id p, cl_platform_info name, QUERY) {
  TEXT(name == CL_PLATFORM_VERSION ? VERSION : "Test platform");
}
static cl_int getDeviceIDs(cl_platform_id p, cl_device_type type, cl_uint room, cl_device_id *out, cl_uint *count) {
  if (p != &platform || type != CL_DEVICE_TYPE_ALL) return CL_INVALID_DEVICE_TYPE;
  for (int i = 0; out && i < DEVICES; i++) out[i] = &devices[i];
  if (count) *count = DEVICES;
  return DEVICES ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}
static cl_int getDeviceInfo(cl_device_id d, cl_device_info name, QUERY) {
  switch (name) {
  case CL_DEVICE_TYPE: VALUE(cl_device_type, TYPE);
  case CL_DEVICE_NAME: TEXT(NAME);
  case CL_DEVICE_VERSION: TEXT(VERSION);
  case CL_DEVICE_EXTENSIONS: TEXT(EXTENSIONS);
  case CL_DEVICE_AVAILABLE: case CL_DEVICE_COMPILER_AVAILABLE: case CL_DEVICE_IMAGE_SUPPORT: VALUE(cl_bool, CL_TRUE);
  case CL_DEVICE_HOST_UNIFIED_MEMORY: VALUE(cl_bool, UNIFIED);
  case CL_DEVICE_MAX_WORK_GROUP_SIZE: VALUE(size_t, 384);
  case CL_DEVICE_MAX_WORK_ITEM_SIZES: VALUE(size_t, 256, 256, 64);
  case CL_DEVICE_GLOBAL_MEM_SIZE: VALUE(cl_ulong, 6ULL << 30);
  case CL_DEVICE_MAX_MEM_ALLOC_SIZE: VALUE(cl_ulong, 1 << 20);
  case CL_DEVICE_MEM_BASE_ADDR_ALIGN: VALUE(cl_uint, 1024);
  case CL_DEVICE_IMAGE2D_MAX_WIDTH: case CL_DEVICE_IMAGE2D_MAX_HEIGHT: VALUE(size_t, 4096);
  case CL_DEVICE_IMAGE_PITCH_ALIGNMENT: VALUE(cl_uint, PITCH);
  case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT: VALUE(cl_uint, 32);
  case CL_DEVICE_SVM_CAPABILITIES: VALUE(cl_device_svm_capabilities, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
  case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: VALUE(cl_uint, 9);
  case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV: VALUE(cl_uint, 0);
  case CL_DEVICE_WARP_SIZE_NV: VALUE(cl_uint, WARP);
  case CL_DEVICE_WAVEFRONT_WIDTH_AMD: VALUE(cl_uint, WAVEFRONT);
  }
  return CL_INVALID_VALUE;
}

static cl_context createContext(const cl_context_properties *list, cl_uint count, const cl_device_id *d,
                                void (*notify)(const char *, const void *, size_t, void *), void *data,
                                cl_int *status) {
  if (!list || list[0] != CL_CONTEXT_PLATFORM || list[1] != (cl_context_properties)&platform || list[2])
    return refused(CL_INVALID_PLATFORM, status);
  return made(1, status);
}
static cl_command_queue createQueue(cl_context c, cl_device_id d, cl_command_queue_properties flags, cl_int *status) {
  return flags & ~(cl_ulong)CL_QUEUE_PROFILING_ENABLE ? refused(CL_INVALID_VALUE, status) : made(1, status);
}
static cl_command_queue createQueueWithProperties(cl_context c, cl_device_id d, const cl_queue_properties *list,
                                                  cl_int *status) {
  if (list[0] != CL_QUEUE_PROPERTIES || list[2]) return refused(CL_INVALID_VALUE, status);
  return createQueue(c, d, list[1], status);
}
static cl_int releaseContext(cl_context c) { return released(c); }
static cl_int releaseQueue(cl_command_queue q) { return released(q); }
static cl_int finish(cl_command_queue q) { return CL_SUCCESS; }

static cl_mem view(char *data, size_t size, cl_int *status) {
  cl_mem m = made(sizeof *m, status);
  *m = (struct _cl_mem){data, size};
  return m;
}
static cl_mem createBuffer(cl_context c, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
  if (!(flags & 7) || flags >> 6) return refused(CL_INVALID_VALUE, status);
  if (FAULT == NO_MEMORY) return refused(CL_MEM_OBJECT_ALLOCATION_FAILURE, status);
  if (flags & CL_MEM_USE_HOST_PTR) return view(host, size, status);
  cl_mem m = view(calloc(1, size), size, status);
  m->owned = 1;
  if (flags & CL_MEM_COPY_HOST_PTR) memcpy(m->data, host, size);
  return m;
}
static cl_mem createSubBuffer(cl_mem m, cl_mem_flags flags, cl_buffer_create_type type, const void *info,
                              cl_int *status) {
  const cl_buffer_region *region = info;
  if (flags || type != CL_BUFFER_CREATE_TYPE_REGION) return refused(CL_INVALID_VALUE, status);
  return view(m->data + region->origin, region->size, status);
}
static cl_mem importMemory(cl_context c, cl_mem_flags flags, const cl_import_properties_arm *list, void *host,
                           size_t size, cl_int *status) {
  if (flags != CL_MEM_READ_WRITE || list[0] != CL_IMPORT_TYPE_ARM || list[1] != CL_IMPORT_TYPE_HOST_ARM || list[2])
    return refused(CL_INVALID_VALUE, status);
  return view(host, size, status);
}
static cl_mem createImage(cl_context c, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *d,
                          void *host, cl_int *status) {
  if (flags || host || format->image_channel_order != CL_RGBA || format->image_channel_data_type != CL_FLOAT ||
      d->image_type != CL_MEM_OBJECT_IMAGE2D || !d->buffer || d->num_mip_levels || d->num_samples ||
      d->image_row_pitch < 16 * d->image_width || d->image_row_pitch * d->image_height != d->buffer->size)
    return refused(CL_INVALID_IMAGE_DESCRIPTOR, status);
  return view(d->buffer->data, d->buffer->size, status);
}
static cl_int releaseMemory(cl_mem m) {
  if (m->owned) free(m->data);
  return released(m);
}
static cl_int readBuffer(cl_command_queue q, cl_mem m, cl_bool block, size_t at, size_t size, void *to, EVENTS) {
  memcpy(to, m->data + at, size);
  return queued(event);
}
static cl_int writeBuffer(cl_command_queue q, cl_mem m, cl_bool block, size_t at, size_t size, const void *from,
                          EVENTS) {
  memcpy(m->data + at, from, size);
  return queued(event);
}
static void *mapBuffer(cl_command_queue q, cl_mem m, cl_bool block, cl_map_flags flags, size_t at, size_t size, EVENTS,
                       cl_int *status) {
  if (!flags || flags >> 3 || at + size > m->size || waits || wait) return refused(CL_INVALID_VALUE, status);
  *status = queued(event);
  return m->data + at;
}
static cl_int unmap(cl_command_queue q, cl_mem m, void *mapped, EVENTS) { return queued(event); }
static void *svmAlloc(cl_context c, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
  return flags != CL_MEM_READ_WRITE || alignment ? NULL : made(size, NULL);
}
static void svmFree(cl_context c, void *memory) { released(memory); }
static cl_int svmMap(cl_command_queue q, cl_bool block, cl_map_flags flags, void *memory, size_t size, EVENTS) {
  return !flags || flags >> 3 || !memory || !size || waits ? CL_INVALID_VALUE : queued(event);
}
static cl_int svmUnmap(cl_command_queue q, void *memory, EVENTS) { return queued(event); }

static cl_program createProgram(cl_context c, cl_uint count, const char **texts, const size_t *sizes, cl_int *status) {
  cl_program p = made(sizeof *p, status);
  p->source = strndup(texts[0], sizes[0]);
  return p;
}
static void die(int number) { _Exit(70); }
extern void during_build(void) __attribute__((weak));  // a program may define it
static cl_int buildProgram(cl_program p, cl_uint count, const cl_device_id *d, const char *options,
                           void (*notify)(cl_program, void *), void *data) {
#ifdef TAKES_SIGNALS
  signal(SIGSEGV, die);
  signal(SIGUSR1, SIG_IGN);
  signal(SIGFPE, die);
  if (during_build) during_build();
#endif
  int bad = strstr(p->source, "#error") || FAULT == NO_SUB_GROUP_BUILTINS && strstr(p->source, "sub_group");
  return bad ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS;
}
static cl_int getBuildInfo(cl_program p, cl_device_id d, cl_program_build_info name, QUERY) { TEXT("no compiler"); }
static cl_int releaseProgram(cl_program p) {
  free(p->source);
  return released(p);
}
static cl_kernel createKernel(cl_program p, const char *name, cl_int *status) {
  cl_kernel k = made(sizeof *k, status);
  k->source = strdup(p->source);
  return k;
}
static cl_int releaseKernel(cl_kernel k) {
  free(k->source);
  return released(k);
}
static cl_int setArg(cl_kernel k, cl_uint index, size_t size, const void *value) {
  if (size != (index ? sizeof(float) : sizeof(cl_mem))) return CL_INVALID_ARG_SIZE;
  if (index) k->by = *(const float *)value;
  else k->data = (*(const cl_mem *)value)->data;
  return CL_SUCCESS;
}
static cl_int setSVMArg(cl_kernel k, cl_uint index, const void *memory) {
  k->data = (void *)memory;
  return CL_SUCCESS;
}
static cl_int getWorkGroupInfo(cl_kernel k, cl_device_id d, cl_kernel_work_group_info name, QUERY) {
  switch (name) {
  case CL_KERNEL_WORK_GROUP_SIZE: VALUE(size_t, 64);
  case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: VALUE(size_t, PREFERRED);
  case 0xAA02: VALUE(cl_ulong, WAVE);
  }
  return CL_INVALID_VALUE;
}
static cl_int getSubGroupInfo(cl_kernel k, cl_device_id d, cl_kernel_sub_group_info name, size_t size,
                              const void *local, QUERY) {
  if (name != CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE || size % sizeof(size_t) || !local) return CL_INVALID_VALUE;
  VALUE(size_t, QUERIED);
}
static cl_int launch(cl_command_queue q, cl_kernel k, cl_uint dimensions, const size_t *offset, const size_t *global,
                     const size_t *local, EVENTS) {
  if (local && local[0] > 64) return CL_INVALID_WORK_GROUP_SIZE;
  for (size_t i = 0; i < global[0]; i++) {
    if (strstr(k->source, "*= by")) ((float *)k->data)[i] *= k->by;
    if (strstr(k->source, "i * i + 1")) ((cl_uint *)k->data)[i] = i * i + (FAULT != BAD_SUMS);
    if (strstr(k->source, "get_max_sub_group_size")) ((cl_uint *)k->data)[i] = PROBED;
  }
  return queued(event);
}
static cl_int waitForEvents(cl_uint count, const cl_event *events) {
  return FAULT == FAILED_COMMANDS ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS;
}
static cl_int getEventInfo(cl_event e, cl_event_info name, QUERY) {
  VALUE(cl_int, FAULT == FAILED_COMMANDS ? CL_OUT_OF_RESOURCES : CL_COMPLETE);
}
static cl_int getTime(cl_event e, cl_profiling_info name, QUERY) {
  VALUE(cl_ulong, (1ULL << 40) + name - CL_PROFILING_COMMAND_QUEUED);
}
static cl_int releaseEvent(cl_event e) { return released(e); }

static void *extension(const char *name) {
  if (!strcmp(name, "clGetKernelSubGroupInfoKHR")) return getSubGroupInfo;
  if (!strcmp(name, "clImportMemoryARM")) return importMemory;
#ifdef DISPATCH
  if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return getPlatformIDs;
#endif
  return NULL;
}
static void *platformExtension(cl_platform_id p, const char *name) { return extension(name); }

// A loader exports this whatever the driver, and behind it an older driver has nothing.
static cl_int tooNew(cl_kernel k, cl_device_id d, cl_kernel_sub_group_info n, size_t s, const void *l, QUERY) {
  abort();
}

#ifdef NO_OLD_QUEUES
#define OLD_QUEUES(X)
#else
#define OLD_QUEUES(X) X(clCreateCommandQueue, createQueue)
#endif
#define FUNCTIONS(X) OLD_QUEUES(X) \
  X(clGetPlatformIDs, getPlatformIDs) X(clGetPlatformInfo, getPlatformInfo) X(clGetDeviceIDs, getDeviceIDs) \
  X(clGetDeviceInfo, getDeviceInfo) X(clCreateContext, createContext) X(clReleaseContext, releaseContext) \
  X(clCreateCommandQueueWithProperties, createQueueWithProperties) X(clReleaseCommandQueue, releaseQueue) \
  X(clFlush, finish) X(clFinish, finish) X(clCreateBuffer, createBuffer) X(clCreateSubBuffer, createSubBuffer) \
  X(clCreateImage, createImage) X(clReleaseMemObject, releaseMemory) X(clEnqueueReadBuffer, readBuffer) \
  X(clEnqueueWriteBuffer, writeBuffer) X(clEnqueueMapBuffer, mapBuffer) X(clEnqueueUnmapMemObject, unmap) \
  X(clSVMAlloc, svmAlloc) X(clSVMFree, svmFree) X(clEnqueueSVMMap, svmMap) X(clEnqueueSVMUnmap, svmUnmap) \
  X(clCreateProgramWithSource, createProgram) X(clBuildProgram, buildProgram) X(clGetProgramBuildInfo, getBuildInfo) \
  X(clReleaseProgram, releaseProgram) X(clCreateKernel, createKernel) X(clReleaseKernel, releaseKernel) \
  X(clSetKernelArg, setArg) X(clSetKernelArgSVMPointer, setSVMArg) X(clGetKernelWorkGroupInfo, getWorkGroupInfo) \
  X(clGetKernelSubGroupInfo, tooNew) X(clEnqueueNDRangeKernel, launch) X(clWaitForEvents, waitForEvents) \
  X(clGetEventInfo, getEventInfo) X(clGetEventProfilingInfo, getTime) X(clReleaseEvent, releaseEvent) \
  X(clGetExtensionFunctionAddressForPlatform, platformExtension)

#define EXPORT(name, function) __typeof__(name) name __attribute__((alias(#function)));
#if defined PIXEL
static int enabled;
void enableOpenCL(void) { enabled = 1; }
void *loadOpenCLPointer(const char *wanted) {
#define FIND(name, function) if (enabled && !strcmp(wanted, #name)) return function;
  FUNCTIONS(FIND)
  return NULL;
}
#elif defined DISPATCH
#define SLOT(name, function) .name = function,
static cl_icd_dispatch table = {FUNCTIONS(SLOT)};
EXPORT(clGetExtensionFunctionAddress, extension)
#else
FUNCTIONS(EXPORT)
EXPORT(clGetExtensionFunctionAddress, extension)
#endif
