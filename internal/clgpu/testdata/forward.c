// A driver for tests that passes every call on to the runtime named by the macro REAL, and poses as another device.
//
// It shares the file named by the macro BOARD with the test. There it finds the answers to give about the device, which
// it also enforces, and which call to fail; and there it counts what it sees.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// As the type board in forward_test.go.
static struct {
    int64_t live, sources, binaries, launches, images, arguments, to_host, to_device, lent, refusals;
    int64_t flushes, copied, queues, low_priority_queues, exact_builds, recorded, replays;
    int64_t performance_hint, priority_hint; // of the last context, or 0
    int64_t fail_in;      // counts down the calls that can fail; the one that brings it to 0 does
    int64_t kernel_group; // unless 0, the most work-items in a group for every kernel
    int64_t answers;
    struct {
        int64_t name, size;
        char data[1024];
    } answer[32];
} *board;

static cl_platform_id platform;
static cl_device_id device;
static struct _cl_icd_dispatch *real;

#define COUNT(what, by) __atomic_add_fetch(&board->what, by, __ATOMIC_SEQ_CST)
#define PERF_HINT_QCOM 0x40C2
#define PRIORITY_HINT_QCOM 0x40C9

__attribute__((constructor)) static void start(void) {
    int file = open(BOARD, O_RDWR);
    board = mmap(0, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    void *(*find)(const char *) = dlsym(dlopen(REAL, RTLD_NOW), "clGetExtensionFunctionAddress");
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = find("clIcdGetPlatformIDsKHR");
    list(1, &platform, 0);
    real = *(struct _cl_icd_dispatch **)platform;
    real->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
}

static int fails(void) { return board->fail_in > 0 && COUNT(fail_in, -1) == 0; }

static cl_int refuse(cl_int status, const char *why) {
    COUNT(refusals, 1);
    fprintf(stderr, "the test driver refuses %s\n", why);
    return status;
}

static void *no_object(cl_int *status, cl_int code) {
    *status = code;
    return 0;
}

static void *counted(void *object) {
    COUNT(live, object != 0);
    return object;
}

static cl_int with_event(cl_int status, cl_event *event) {
    COUNT(live, status == CL_SUCCESS && event);
    return status;
}

#define MAY_FAIL(status) if (fails()) return status
#define MAY_MAKE_NOTHING if (fails()) return no_object(status, CL_OUT_OF_HOST_MEMORY)
#define WAITS cl_uint waits, const cl_event *list, cl_event *event
#define ENQUEUE(name, ...) \
    (fails() ? CL_OUT_OF_RESOURCES : with_event(real->name(__VA_ARGS__, waits, list, event), event))
#define ANSWER cl_uint name, size_t room, void *value, size_t *size
#define QUERY(function, T) cl_int function(T x, ANSWER) { return real->function(x, name, room, value, size); }
#define RELEASE(function, T) cl_int function(T x) { COUNT(live, -1); return real->function(x); }

QUERY(clGetPlatformInfo, cl_platform_id)
QUERY(clGetProgramInfo, cl_program)
QUERY(clGetEventInfo, cl_event)
QUERY(clGetEventProfilingInfo, cl_event)
RELEASE(clReleaseContext, cl_context)
RELEASE(clReleaseCommandQueue, cl_command_queue)
RELEASE(clReleaseMemObject, cl_mem)
RELEASE(clReleaseProgram, cl_program)
RELEASE(clReleaseEvent, cl_event)

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    *platforms = platform;
    *count = 1;
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id p, cl_device_type type, cl_uint room, cl_device_id *devices, cl_uint *count) {
    return real->clGetDeviceIDs(p, type, room, devices, count);
}

cl_int clGetDeviceInfo(cl_device_id d, ANSWER) {
    for (int i = 0; i < board->answers; i++) {
        if (board->answer[i].name != name)
            continue;
        size_t length = board->answer[i].size;
        if (value && room < length)
            return CL_INVALID_VALUE;
        if (value)
            memcpy(value, board->answer[i].data, length);
        if (size)
            *size = length;
        return CL_SUCCESS;
    }
    return real->clGetDeviceInfo(d, name, room, value, size);
}

// limit returns a number that the device reports, or the first of a list.
static uint64_t limit(cl_uint name) {
    uint64_t value[3] = {0};
    clGetDeviceInfo(device, name, sizeof value, value, 0);
    return value[0];
}

static int says(cl_uint name, const char *word) {
    char text[8192] = "";
    clGetDeviceInfo(device, name, sizeof text, text, 0);
    return strstr(text, word) != 0;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
    MAY_MAKE_NOTHING;
    board->performance_hint = board->priority_hint = 0;
    for (const cl_context_properties *p = properties; p[0]; p += 2) {
        if (p[0] == PERF_HINT_QCOM && says(CL_DEVICE_EXTENSIONS, "cl_qcom_perf_hint"))
            board->performance_hint = p[1];
        else if (p[0] == PRIORITY_HINT_QCOM && says(CL_DEVICE_EXTENSIONS, "cl_qcom_priority_hint"))
            board->priority_hint = p[1];
        else if (p[0] != CL_CONTEXT_PLATFORM || p[1] != (cl_context_properties)platform)
            return no_object(status, refuse(CL_INVALID_PROPERTY, "a property of a context"));
    }
    cl_context_properties plain[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    return counted(real->clCreateContext(plain, count, devices, notify, data, status));
}

cl_command_queue clCreateCommandQueue(cl_context c, cl_device_id d, cl_command_queue_properties p, cl_int *status) {
    MAY_MAKE_NOTHING;
    COUNT(queues, 1);
    return counted(real->clCreateCommandQueue(c, d, p, status));
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context c, cl_device_id d, const cl_ulong *p, cl_int *status) {
    if (p[0] != CL_QUEUE_PRIORITY_KHR || p[2] || !says(CL_DEVICE_EXTENSIONS, "cl_khr_priority_hints"))
        return no_object(status, refuse(CL_INVALID_VALUE, "a property of a queue"));
    cl_command_queue queue = clCreateCommandQueue(c, d, 0, status);
    COUNT(low_priority_queues, queue && p[1] == CL_QUEUE_PRIORITY_LOW_KHR);
    return queue;
}

cl_mem clCreateBuffer(cl_context c, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    if (fails())
        return no_object(status, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    if (size > limit(CL_DEVICE_MAX_MEM_ALLOC_SIZE))
        return no_object(status, refuse(CL_INVALID_BUFFER_SIZE, "a buffer that is too large"));
    COUNT(lent, flags & CL_MEM_USE_HOST_PTR ? size : 0);
    return counted(real->clCreateBuffer(c, flags, size, host, status));
}

cl_mem clCreateSubBuffer(cl_mem m, cl_mem_flags flags, cl_buffer_create_type type, const void *region, cl_int *status) {
    MAY_MAKE_NOTHING;
    return counted(real->clCreateSubBuffer(m, flags, type, region, status));
}

static cl_mem import_memory(cl_context c, cl_mem_flags flags, const intptr_t *p, void *host, size_t size,
                            cl_int *status) {
    return clCreateBuffer(c, flags | CL_MEM_USE_HOST_PTR, size, host, status);
}

cl_mem clCreateImage(cl_context c, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *wanted,
                     void *host, cl_int *status) {
    MAY_MAKE_NOTHING;
    if (wanted->image_width > limit(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE))
        return no_object(status, refuse(CL_INVALID_IMAGE_SIZE, "an image that is too long"));
    COUNT(images, 1);
    return counted(real->clCreateImage(c, flags, format, wanted, host, status));
}

// A vendor's dot product of four bytes, as its extension defines it, for a compiler that has none.
#define DOT(extension, function, parameters, a, b, sum)                                                         \
    (says(CL_DEVICE_EXTENSIONS, extension)                                                                      \
         ? "#undef " extension "\n#define " extension " 1\n#define " function " emulated_" function "\n"        \
           "int " function "(" parameters ") { int4 p = convert_int4(" a ") * convert_int4(" b "); return " sum \
           " + p.x + p.y + p.z + p.w; }\n"                                                                      \
         : "\n")

// The compiler is made to reject the types that the device lacks, and to know its dot products.
cl_program clCreateProgramWithSource(cl_context c, cl_uint count, const char **texts, const size_t *sizes,
                                     cl_int *status) {
    MAY_MAKE_NOTHING;
    COUNT(sources, 1);
    int longs = says(CL_DEVICE_PROFILE, "FULL") || says(CL_DEVICE_EXTENSIONS, "cles_khr_int64");
    const char *all[] = {
        says(CL_DEVICE_EXTENSIONS, "cl_khr_fp16") ? "\n" : "#pragma clang poison half2 half4 half8 half16\n",
        says(CL_DEVICE_EXTENSIONS, "cl_khr_fp64") ? "\n" : "#pragma clang poison double double2 double4\n",
        longs ? "\n" : "#pragma clang poison long ulong long4 ulong4\n",
        DOT("cl_arm_integer_dot_product_int8", "arm_dot", "char4 a, char4 b", "a", "b", "0"),
        DOT("cl_arm_integer_dot_product_accumulate_int8", "arm_dot_acc", "char4 a, char4 b, int c", "a", "b", "c"),
        DOT("cl_qcom_dot_product8", "qcom_dot8_acc", "uint a, uint b, int c", "as_char4(a)", "as_uchar4(b)", "c"),
        texts[0],
    };
    return counted(real->clCreateProgramWithSource(c, 7, all, (size_t[7]){[6] = sizes[0]}, status));
}

cl_program clCreateProgramWithBinary(cl_context c, cl_uint count, const cl_device_id *devices, const size_t *sizes,
                                     const unsigned char **binaries, cl_int *each, cl_int *status) {
    MAY_MAKE_NOTHING;
    COUNT(binaries, 1);
    return counted(real->clCreateProgramWithBinary(c, count, devices, sizes, binaries, each, status));
}

cl_int clBuildProgram(cl_program p, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *data) {
    MAY_FAIL(CL_BUILD_PROGRAM_FAILURE);
    int exact = strstr(options, "-cl-fp32-correctly-rounded-divide-sqrt") != 0;
    if (exact && !(limit(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT))
        return refuse(CL_INVALID_BUILD_OPTIONS, "correctly rounded division");
    COUNT(exact_builds, exact);
    return real->clBuildProgram(p, count, devices, options, notify, data);
}

cl_int clGetProgramBuildInfo(cl_program p, cl_device_id d, ANSWER) {
    return real->clGetProgramBuildInfo(p, d, name, room, value, size);
}

// A kernel is wrapped, to remember the size of each argument.
typedef struct {
    cl_kernel real;
    size_t sizes[256];
} wrapped;

cl_kernel clCreateKernel(cl_program p, const char *name, cl_int *status) {
    MAY_MAKE_NOTHING;
    cl_kernel kernel = real->clCreateKernel(p, name, status);
    wrapped *k = kernel ? calloc(1, sizeof *k) : 0;
    if (k)
        k->real = kernel;
    return counted(k);
}

cl_int clReleaseKernel(cl_kernel k) {
    cl_int status = real->clReleaseKernel(((wrapped *)k)->real);
    free(k);
    COUNT(live, -1);
    return status;
}

cl_int clSetKernelArg(cl_kernel k, cl_uint index, size_t size, const void *value) {
    MAY_FAIL(CL_OUT_OF_RESOURCES);
    COUNT(arguments, 1);
    ((wrapped *)k)->sizes[index % 256] = size;
    return real->clSetKernelArg(((wrapped *)k)->real, index, size, value);
}

static size_t largest_group(void) {
    return board->kernel_group ? (size_t)board->kernel_group : limit(CL_DEVICE_MAX_WORK_GROUP_SIZE);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel k, cl_device_id d, ANSWER) {
    cl_int status = real->clGetKernelWorkGroupInfo(((wrapped *)k)->real, d, name, room, value, size);
    if (name == CL_KERNEL_WORK_GROUP_SIZE && value && *(size_t *)value > largest_group())
        *(size_t *)value = largest_group();
    return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue q, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *global, const size_t *local, WAITS) {
    wrapped *k = (wrapped *)kernel;
    size_t most[3], items = 1, arguments = 0;
    clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof most, most, 0);
    for (cl_uint d = 0; local && d < dimensions; items *= local[d++])
        if (local[d] > most[d] || global[d] % local[d] != 0)
            return refuse(CL_INVALID_WORK_ITEM_SIZE, "a local size");
    if (items > largest_group())
        return refuse(CL_INVALID_WORK_GROUP_SIZE, "a work-group that is too large");
    cl_ulong shared = 0;
    real->clGetKernelWorkGroupInfo(k->real, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof shared, &shared, 0);
    if (shared > limit(CL_DEVICE_LOCAL_MEM_SIZE))
        return refuse(CL_OUT_OF_RESOURCES, "a kernel with too much local memory");
    for (int i = 0; i < 256; i++)
        arguments += k->sizes[i];
    if (arguments > limit(CL_DEVICE_MAX_PARAMETER_SIZE))
        return refuse(CL_OUT_OF_RESOURCES, "a kernel with too many arguments");
    COUNT(launches, 1);
    return ENQUEUE(clEnqueueNDRangeKernel, q, k->real, dimensions, offset, global, local);
}

cl_int clEnqueueReadBuffer(cl_command_queue q, cl_mem m, cl_bool block, size_t at, size_t size, void *to, WAITS) {
    COUNT(to_host, size);
    return ENQUEUE(clEnqueueReadBuffer, q, m, block, at, size, to);
}

cl_int clEnqueueWriteBuffer(cl_command_queue q, cl_mem m, cl_bool block, size_t at, size_t size, const void *p, WAITS) {
    COUNT(to_device, size);
    return ENQUEUE(clEnqueueWriteBuffer, q, m, block, at, size, p);
}

cl_int clEnqueueCopyBuffer(cl_command_queue q, cl_mem from, cl_mem to, size_t from_at, size_t to_at, size_t size,
                           WAITS) {
    COUNT(copied, size);
    return ENQUEUE(clEnqueueCopyBuffer, q, from, to, from_at, to_at, size);
}

void *clEnqueueMapBuffer(cl_command_queue q, cl_mem m, cl_bool block, cl_map_flags flags, size_t at, size_t size, WAITS,
                         cl_int *status) {
    MAY_MAKE_NOTHING;
    return counted(real->clEnqueueMapBuffer(q, m, block, flags, at, size, waits, list, event, status));
}

cl_int clEnqueueUnmapMemObject(cl_command_queue q, cl_mem m, void *mapped, WAITS) {
    COUNT(live, -1);
    return with_event(real->clEnqueueUnmapMemObject(q, m, mapped, waits, list, event), event);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue q, WAITS) { return ENQUEUE(clEnqueueMarkerWithWaitList, q); }

cl_int clEnqueueBarrierWithWaitList(cl_command_queue q, WAITS) { return ENQUEUE(clEnqueueBarrierWithWaitList, q); }

cl_int clWaitForEvents(cl_uint count, const cl_event *events) { return real->clWaitForEvents(count, events); }

cl_int clFlush(cl_command_queue q) {
    COUNT(flushes, 1);
    return fails() ? CL_OUT_OF_RESOURCES : real->clFlush(q);
}

// A launch that fails on the device is reported here, after the queue has drained.
cl_int clFinish(cl_command_queue q) {
    cl_int status = real->clFinish(q);
    return fails() ? CL_OUT_OF_RESOURCES : status;
}

// Command buffers are the runtime's own, if it has them.
#define EXTENSION(name) ((name##_fn)real->clGetExtensionFunctionAddressForPlatform(platform, #name))

static cl_command_buffer_khr create_commands(cl_uint count, const cl_command_queue *q, const cl_ulong *p,
                                             cl_int *status) {
    MAY_MAKE_NOTHING;
    return counted(EXTENSION(clCreateCommandBufferKHR)(count, q, p, status));
}

static cl_int record_launch(cl_command_buffer_khr b, cl_command_queue q, const cl_ulong *p, cl_kernel k,
                            cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local,
                            cl_uint waits, const cl_sync_point_khr *list, cl_sync_point_khr *point,
                            cl_mutable_command_khr *handle) {
    MAY_FAIL(CL_OUT_OF_RESOURCES);
    COUNT(recorded, 1);
    return EXTENSION(clCommandNDRangeKernelKHR)(b, q, p, ((wrapped *)k)->real, dimensions, offset, global, local, waits,
                                                list, point, handle);
}

static cl_int finalise_commands(cl_command_buffer_khr b) {
    return fails() ? CL_OUT_OF_RESOURCES : EXTENSION(clFinalizeCommandBufferKHR)(b);
}

// A replay that fails has still run, as part of one might.
static cl_int replay_commands(cl_uint count, cl_command_queue *q, cl_command_buffer_khr b, WAITS) {
    COUNT(replays, 1);
    cl_int status = EXTENSION(clEnqueueCommandBufferKHR)(count, q, b, waits, list, event);
    return fails() ? CL_OUT_OF_RESOURCES : status;
}

static cl_int release_commands(cl_command_buffer_khr b) {
    COUNT(live, -1);
    return EXTENSION(clReleaseCommandBufferKHR)(b);
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id p, const char *name) {
#define OFFER(wanted, function) if (!strcmp(name, #wanted)) return function
    OFFER(clImportMemoryARM, import_memory);
    if (!real->clGetExtensionFunctionAddressForPlatform(p, name))
        return 0;
    OFFER(clCreateCommandBufferKHR, create_commands);
    OFFER(clCommandNDRangeKernelKHR, record_launch);
    OFFER(clFinalizeCommandBufferKHR, finalise_commands);
    OFFER(clEnqueueCommandBufferKHR, replay_commands);
    OFFER(clReleaseCommandBufferKHR, release_commands);
    return 0;
}
