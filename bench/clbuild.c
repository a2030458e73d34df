// clbuild FILE...: builds each program on the first OpenCL device, and runs nothing. The first line of a file is a comment
// that holds its build options. After whatever the compiler prints for a file comes a line, "@@ built" or "@@ failed".
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *read_text(const char *path) {
	FILE *file = fopen(path, "r");
	char *text = NULL;
	size_t room;
	if (!file || getdelim(&text, &room, '\0', file) < 0) err(2, "%s", path);
	fclose(file);
	return text;
}

static void print_log(cl_program program, cl_device_id device) {
	size_t size = 0;
	clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
	char *log = calloc(size + 1, 1);
	clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
	puts(log);
	free(log);
}

static bool build(cl_context context, cl_device_id device, const char *source) {
	const char *comment = source + strlen("//");
	char *options = strndup(comment, strcspn(comment, "\n"));
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	cl_kernel kernel;
	cl_int status = clBuildProgram(program, 1, &device, options, NULL, NULL);
	if (status == CL_SUCCESS) status = clCreateKernelsInProgram(program, 1, &kernel, NULL);

	if (status == CL_SUCCESS) {
		size_t largest; // asking for it waits for a back end that compiles late
		clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest, &largest, NULL);
		clReleaseKernel(kernel);
	} else {
		print_log(program, device);
		printf("OpenCL error %d\n", status);
	}

	clReleaseProgram(program);
	free(options);
	return status == CL_SUCCESS;
}

int main(int argc, char **argv) {
	// Mesa prints to both streams, which share a pipe. Whole lines keep them in order, and save most of the system calls.
	setlinebuf(stdout);
	setlinebuf(stderr);

	cl_platform_id platform;
	cl_device_id device;
	if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		errx(2, "there is no OpenCL device");
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	if (!context) errx(2, "the device gives no context");
	puts("@@ ready");

	// Mesa's cache spares it most of its start, but it prints nothing for a program that it finds there. So the cache has a
	// relative path, and is left behind for a folder in which nothing can be made. A run with no files fills it.
	if (argc > 1 && chdir("/proc")) err(2, "/proc");

	for (int i = 1; i < argc; i++) {
		char *source = read_text(argv[i]);
		puts(build(context, device, source) ? "\n@@ built" : "\n@@ failed");
		free(source);
	}
	return 0;
}
