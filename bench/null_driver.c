// An OpenCL driver that compiles and runs nothing, and frees nothing. It is what pose.c usually stands on, and so it
// reports the limits of the alternative, Intel's runtime for CPUs.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <stdlib.h>

#include "answer.h"

// A buffer's handle is the address of its bytes, and a program's that of its source. All other handles are this one.
static char anything;

static void *made(void *handle, cl_int *status) {
	if (status) *status = handle ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
	return handle;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *out, cl_uint *count) {
	if (out) *out = (cl_platform_id)&anything;
	if (count) *count = 1;
	return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id p, cl_device_type type, cl_uint room, cl_device_id *out, cl_uint *count) {
	return clGetPlatformIDs(room, (cl_platform_id *)out, count);
}

cl_int clGetPlatformInfo(cl_platform_id p, cl_platform_info name, QUERY) { TEXT("OpenCL 3.0 null"); }

cl_int clGetDeviceInfo(cl_device_id d, cl_device_info name, QUERY) {
	switch (name) {
	case CL_DEVICE_VERSION: TEXT("OpenCL 3.0 null");
	case CL_DEVICE_OPENCL_C_VERSION: TEXT("OpenCL C 3.0 null");
	case CL_DEVICE_PROFILE: TEXT("FULL_PROFILE");
	case CL_DEVICE_AVAILABLE:
	case CL_DEVICE_COMPILER_AVAILABLE:
	case CL_DEVICE_HOST_UNIFIED_MEMORY:
	case CL_DEVICE_IMAGE_SUPPORT: VALUE(cl_bool, CL_TRUE);
	case CL_DEVICE_SINGLE_FP_CONFIG: VALUE(cl_device_fp_config, CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST);
	case CL_DEVICE_ADDRESS_BITS: VALUE(cl_uint, 64);
	case CL_DEVICE_MAX_WORK_ITEM_SIZES: VALUE(size_t, 8192, 8192, 8192);
	case CL_DEVICE_MAX_PARAMETER_SIZE: VALUE(size_t, 3840);
	case CL_DEVICE_GLOBAL_MEM_SIZE: VALUE(cl_ulong, 8ULL << 30);
	case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: VALUE(cl_ulong, 1 << 20);
	case CL_DEVICE_MAX_MEM_ALLOC_SIZE: VALUE(cl_ulong, 2ULL << 30);
	case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: VALUE(cl_ulong, 128 << 10);
	case CL_DEVICE_MEM_BASE_ADDR_ALIGN: VALUE(cl_uint, 1024);
	case CL_DEVICE_LOCAL_MEM_SIZE: VALUE(cl_ulong, 256 << 10);
	case CL_DEVICE_IMAGE2D_MAX_WIDTH:
	case CL_DEVICE_IMAGE2D_MAX_HEIGHT: VALUE(size_t, 16384);
	case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
	case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT: VALUE(cl_uint, 64);
	}
	return CL_INVALID_VALUE;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *d,
                           void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
	return made(&anything, status);
}

cl_command_queue clCreateCommandQueue(cl_context c, cl_device_id d, cl_command_queue_properties flags, cl_int *status) {
	return made(&anything, status);
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context c, cl_device_id d, const cl_queue_properties *properties,
                                                    cl_int *status) {
	return made(&anything, status);
}

cl_program clCreateProgramWithSource(cl_context c, cl_uint count, const char **texts, const size_t *lengths,
                                     cl_int *status) {
	return made(strndup(texts[0], lengths[0]), status); // package opencl gives one string, and its length
}

cl_int clGetProgramInfo(cl_program program, cl_program_info name, QUERY) {
	if (name != CL_PROGRAM_SOURCE) return CL_INVALID_VALUE;
	TEXT((char *)program);
}

cl_kernel clCreateKernel(cl_program p, const char *name, cl_int *status) { return made(&anything, status); }

cl_int clGetKernelWorkGroupInfo(cl_kernel k, cl_device_id d, cl_kernel_work_group_info name, QUERY) {
	if (name != CL_KERNEL_WORK_GROUP_SIZE) return CL_INVALID_VALUE;
	VALUE(size_t, 8192);
}

cl_mem clCreateBuffer(cl_context c, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
	void *bytes = flags & CL_MEM_USE_HOST_PTR ? host : calloc(1, size);
	if (bytes && flags & CL_MEM_COPY_HOST_PTR) memcpy(bytes, host, size);
	return made(bytes, status);
}

cl_mem clCreateSubBuffer(cl_mem m, cl_mem_flags flags, cl_buffer_create_type type, const void *region, cl_int *status) {
	return made((char *)m + ((const cl_buffer_region *)region)->origin, status);
}

cl_mem clCreateImage(cl_context c, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *description,
                     void *host, cl_int *status) {
	return made(&anything, status);
}

#define ENQUEUE(name, ...) \
	cl_int name(cl_command_queue q, ##__VA_ARGS__, cl_uint waits, const cl_event *list, cl_event *event)

static cl_int done(cl_event *event) {
	if (event) *event = (cl_event)&anything;
	return CL_SUCCESS;
}

ENQUEUE(clEnqueueReadBuffer, cl_mem m, cl_bool blocking, size_t at, size_t size, void *host) {
	memmove(host, (char *)m + at, size);
	return done(event);
}

ENQUEUE(clEnqueueWriteBuffer, cl_mem m, cl_bool blocking, size_t at, size_t size, const void *host) {
	memmove((char *)m + at, host, size);
	return done(event);
}

ENQUEUE(clEnqueueCopyBuffer, cl_mem from, cl_mem to, size_t from_at, size_t to_at, size_t size) {
	memmove((char *)to + to_at, (char *)from + from_at, size);
	return done(event);
}

void *clEnqueueMapBuffer(cl_command_queue q, cl_mem m, cl_bool blocking, cl_map_flags flags, size_t at, size_t size,
                         cl_uint waits, const cl_event *list, cl_event *event, cl_int *status) {
	done(event);
	return made((char *)m + at, status);
}

#define IGNORED(...) ENQUEUE(__VA_ARGS__) { return done(event); }
IGNORED(clEnqueueNDRangeKernel, cl_kernel k, cl_uint axes, const size_t *at, const size_t *global, const size_t *local)
IGNORED(clEnqueueFillBuffer, cl_mem m, const void *pattern, size_t length, size_t at, size_t size)
IGNORED(clEnqueueCopyBufferToImage, cl_mem from, cl_mem to, size_t at, const size_t *origin, const size_t *region)
IGNORED(clEnqueueWriteImage, cl_mem m, cl_bool blocking, const size_t *origin, const size_t *region, size_t row_pitch,
        size_t slice_pitch, const void *host)
IGNORED(clEnqueueUnmapMemObject, cl_mem m, void *host)
IGNORED(clEnqueueMarkerWithWaitList)
IGNORED(clEnqueueBarrierWithWaitList)

cl_int clGetEventInfo(cl_event e, cl_event_info name, QUERY) { VALUE(cl_int, CL_COMPLETE); }

#define SUCCEEDS(name, ...) cl_int name(__VA_ARGS__) { return CL_SUCCESS; }
SUCCEEDS(clBuildProgram, cl_program p, cl_uint count, const cl_device_id *d, const char *options,
         void (*notify)(cl_program, void *), void *data)
SUCCEEDS(clSetKernelArg, cl_kernel k, cl_uint index, size_t size, const void *value)
SUCCEEDS(clWaitForEvents, cl_uint count, const cl_event *list)
SUCCEEDS(clFlush, cl_command_queue q)
SUCCEEDS(clFinish, cl_command_queue q)
SUCCEEDS(clReleaseCommandQueue, cl_command_queue q)
SUCCEEDS(clReleaseContext, cl_context c)
SUCCEEDS(clReleaseEvent, cl_event e)
SUCCEEDS(clReleaseKernel, cl_kernel k)
SUCCEEDS(clReleaseMemObject, cl_mem m)
SUCCEEDS(clReleaseProgram, cl_program p)
