package driver

// Function names an entry point.
type Function uint8

// The entry points that the binding uses.
const (
	GetPlatformIDs Function = iota
	GetPlatformInfo
	GetDeviceIDs
	GetDeviceInfo
	CreateContext
	ReleaseContext
	CreateCommandQueue
	ReleaseCommandQueue
	CreateBuffer
	ReleaseMemObject
	CreateProgramWithSource
	CreateProgramWithBinary
	ReleaseProgram
	BuildProgram
	GetProgramInfo
	GetProgramBuildInfo
	CreateKernel
	ReleaseKernel
	SetKernelArg
	GetKernelWorkGroupInfo
	WaitForEvents
	GetEventInfo
	ReleaseEvent
	GetEventProfilingInfo
	Flush
	Finish
	EnqueueReadBuffer
	EnqueueWriteBuffer
	EnqueueCopyBuffer
	EnqueueReadImage
	EnqueueWriteImage
	EnqueueCopyBufferToImage
	EnqueueMapBuffer
	EnqueueUnmapMemObject
	EnqueueNDRangeKernel
	GetExtensionFunctionAddress
	CreateSubBuffer
	CreateImage
	EnqueueFillBuffer
	EnqueueMarkerWithWaitList
	EnqueueBarrierWithWaitList
	GetExtensionFunctionAddressForPlatform
	CreateCommandQueueWithProperties
	SVMAlloc
	SVMFree
	EnqueueSVMMap
	EnqueueSVMUnmap
	SetKernelArgSVMPointer
	GetKernelSubGroupInfo
	GetKernelSubGroupInfoKHR
	ImportMemoryARM
	CreateCommandBufferKHR
	CommandNDRangeKernelKHR
	FinalizeCommandBufferKHR
	EnqueueCommandBufferKHR
	ReleaseCommandBufferKHR
	functionCount
)

type signature struct {
	name string
	// slot is the place in the dispatch table of cl_icd.h.
	slot uintptr
	// since is the first version to have it, 12 for 1.2, or 0 for a function that only an extension gives.
	since int
	// wide is the place of the parameter that has 64 bits on every system. None is first, so 0 stands for none.
	wide int
}

var signatures = [functionCount]signature{
	GetPlatformIDs:                         {"clGetPlatformIDs", 0, 10, 0},
	GetPlatformInfo:                        {"clGetPlatformInfo", 1, 10, 0},
	GetDeviceIDs:                           {"clGetDeviceIDs", 2, 10, 1},
	GetDeviceInfo:                          {"clGetDeviceInfo", 3, 10, 0},
	CreateContext:                          {"clCreateContext", 4, 10, 0},
	ReleaseContext:                         {"clReleaseContext", 7, 10, 0},
	CreateCommandQueue:                     {"clCreateCommandQueue", 9, 10, 2},
	ReleaseCommandQueue:                    {"clReleaseCommandQueue", 11, 10, 0},
	CreateBuffer:                           {"clCreateBuffer", 14, 10, 1},
	ReleaseMemObject:                       {"clReleaseMemObject", 18, 10, 0},
	CreateProgramWithSource:                {"clCreateProgramWithSource", 26, 10, 0},
	CreateProgramWithBinary:                {"clCreateProgramWithBinary", 27, 10, 0},
	ReleaseProgram:                         {"clReleaseProgram", 29, 10, 0},
	BuildProgram:                           {"clBuildProgram", 30, 10, 0},
	GetProgramInfo:                         {"clGetProgramInfo", 32, 10, 0},
	GetProgramBuildInfo:                    {"clGetProgramBuildInfo", 33, 10, 0},
	CreateKernel:                           {"clCreateKernel", 34, 10, 0},
	ReleaseKernel:                          {"clReleaseKernel", 37, 10, 0},
	SetKernelArg:                           {"clSetKernelArg", 38, 10, 0},
	GetKernelWorkGroupInfo:                 {"clGetKernelWorkGroupInfo", 40, 10, 0},
	WaitForEvents:                          {"clWaitForEvents", 41, 10, 0},
	GetEventInfo:                           {"clGetEventInfo", 42, 10, 0},
	ReleaseEvent:                           {"clReleaseEvent", 44, 10, 0},
	GetEventProfilingInfo:                  {"clGetEventProfilingInfo", 45, 10, 0},
	Flush:                                  {"clFlush", 46, 10, 0},
	Finish:                                 {"clFinish", 47, 10, 0},
	EnqueueReadBuffer:                      {"clEnqueueReadBuffer", 48, 10, 0},
	EnqueueWriteBuffer:                     {"clEnqueueWriteBuffer", 49, 10, 0},
	EnqueueCopyBuffer:                      {"clEnqueueCopyBuffer", 50, 10, 0},
	EnqueueReadImage:                       {"clEnqueueReadImage", 51, 10, 0},
	EnqueueWriteImage:                      {"clEnqueueWriteImage", 52, 10, 0},
	EnqueueCopyBufferToImage:               {"clEnqueueCopyBufferToImage", 55, 10, 0},
	EnqueueMapBuffer:                       {"clEnqueueMapBuffer", 56, 10, 3},
	EnqueueUnmapMemObject:                  {"clEnqueueUnmapMemObject", 58, 10, 0},
	EnqueueNDRangeKernel:                   {"clEnqueueNDRangeKernel", 59, 10, 0},
	GetExtensionFunctionAddress:            {"clGetExtensionFunctionAddress", 65, 10, 0},
	CreateSubBuffer:                        {"clCreateSubBuffer", 82, 11, 1},
	CreateImage:                            {"clCreateImage", 96, 12, 1},
	EnqueueFillBuffer:                      {"clEnqueueFillBuffer", 102, 12, 0},
	EnqueueMarkerWithWaitList:              {"clEnqueueMarkerWithWaitList", 105, 12, 0},
	EnqueueBarrierWithWaitList:             {"clEnqueueBarrierWithWaitList", 106, 12, 0},
	GetExtensionFunctionAddressForPlatform: {"clGetExtensionFunctionAddressForPlatform", 107, 12, 0},
	CreateCommandQueueWithProperties:       {"clCreateCommandQueueWithProperties", 123, 20, 0},
	SVMAlloc:                               {"clSVMAlloc", 126, 20, 1},
	SVMFree:                                {"clSVMFree", 127, 20, 0},
	EnqueueSVMMap:                          {"clEnqueueSVMMap", 131, 20, 2},
	EnqueueSVMUnmap:                        {"clEnqueueSVMUnmap", 132, 20, 0},
	SetKernelArgSVMPointer:                 {"clSetKernelArgSVMPointer", 134, 20, 0},
	GetKernelSubGroupInfo:                  {"clGetKernelSubGroupInfo", 142, 21, 0},
	GetKernelSubGroupInfoKHR:               {"clGetKernelSubGroupInfoKHR", 0, 0, 0},
	ImportMemoryARM:                        {"clImportMemoryARM", 0, 0, 1},
	CreateCommandBufferKHR:                 {"clCreateCommandBufferKHR", 0, 0, 0},
	CommandNDRangeKernelKHR:                {"clCommandNDRangeKernelKHR", 0, 0, 0},
	FinalizeCommandBufferKHR:               {"clFinalizeCommandBufferKHR", 0, 0, 0},
	EnqueueCommandBufferKHR:                {"clEnqueueCommandBufferKHR", 0, 0, 0},
	ReleaseCommandBufferKHR:                {"clReleaseCommandBufferKHR", 0, 0, 0},
}

func (f Function) String() string { return signatures[f].name }

// Words appends a call's arguments as the architecture passes them. On a 32-bit system a set of flags takes two words,
// and Arm starts the pair at an even one. No flag that the binding uses lies in the upper word.
func (f Function) Words(words []uintptr, architecture string, arguments []uintptr) []uintptr {
	wide := signatures[f].wide
	if wide == 0 || architecture != "arm" && architecture != "386" {
		return append(words, arguments...)
	}
	words = append(words, arguments[:wide]...)
	if architecture == "arm" && wide%2 == 1 {
		words = append(words, 0)
	}
	words = append(words, arguments[wide], 0)
	return append(words, arguments[wide+1:]...)
}
