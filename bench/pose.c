// Makes an OpenCL driver pose as a phone's GPU, and saves each program that it builds. This library is linked against
// that driver, which so supplies all the other functions. Its settings are in the environment:
//
//   POSE_NAME     the device's name
//   POSE_FOLDER   where programs go, as NUMBER.cl. The first line of each is a comment that holds its build options.
//   POSE_BUFFERS  if set, the device makes no image from a buffer
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "answer.h"

#define UNDERLYING(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define EXTENSIONS "cl_khr_fp16 cl_khr_3d_image_writes cl_khr_integer_dot_product"

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, QUERY) {
	bool mali = strstr(getenv("POSE_NAME"), "Mali"), buffers = getenv("POSE_BUFFERS");
	const char *vendor = mali ? "ARM" : "QUALCOMM";
	const char *extensions = buffers ? EXTENSIONS : EXTENSIONS " cl_khr_image2d_from_buffer";

	switch (name) {
	case CL_DEVICE_NAME: TEXT(getenv("POSE_NAME"));
	case CL_DEVICE_VENDOR: TEXT(vendor);
	case CL_DEVICE_EXTENSIONS: TEXT(extensions);
	case CL_DEVICE_TYPE: VALUE(cl_device_type, CL_DEVICE_TYPE_GPU);
	case CL_DEVICE_MAX_COMPUTE_UNITS: VALUE(cl_uint, 4);
	case CL_DEVICE_MAX_WORK_GROUP_SIZE: VALUE(size_t, 256);
	case CL_DEVICE_LOCAL_MEM_TYPE: VALUE(cl_device_local_mem_type, mali ? CL_GLOBAL : CL_LOCAL);
	case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE: VALUE(size_t, buffers ? 0 : 1 << 27);
	}
	return UNDERLYING(clGetDeviceInfo)(device, name, room, out, needed);
}

static bool save(cl_program program, const char *options) {
	static atomic_int builds;
	char path[4096];
	snprintf(path, sizeof path, "%s/%04d.cl", getenv("POSE_FOLDER"), builds++);
	FILE *file = fopen(path, "w");
	if (!file) return false;

	size_t size = 0;
	clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
	char *source = calloc(size + 1, 1);
	cl_int status = clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
	fprintf(file, "// %s\n%s", options, source);
	free(source);
	return fclose(file) == 0 && status == CL_SUCCESS;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *data) {
	if (!save(program, options)) return CL_OUT_OF_RESOURCES;
	return UNDERLYING(clBuildProgram)(program, count, devices, options, notify, data);
}
