// Package opencl finds the OpenCL driver on a machine and drives it, with no C compiler, SDK or bundled library.
//
// [BestGPU] picks a GPU, [Devices] lists every device, and [Open] uses particular driver libraries. When none is found
// the error says what was tried and what to do; [Diagnose] gives the whole story. A [Device] describes itself in [Info]
// and makes a [Context], which makes queues, buffers, images and programs.
//
// # Lifetimes
//
// Whatever has a Close method holds a driver's resource until it is closed; the garbage collector frees none of them.
// Closing twice, or closing nil, does nothing. Any other use after Close returns [ErrClosed].
//
// # Goroutines
//
// A [Kernel] or an [Event] belongs to one goroutine at a time. Everything else may be shared, but must not be closed
// while another goroutine uses it.
//
// # Cost
//
// Setting a kernel's arguments and the methods of [Queue] and [Event] allocate nothing unless they fail.
//
// # Signals
//
// Drivers built on LLVM replace the process's signal handlers. The package puts them back after each call that may do
// so, so that a nil dereference is still a panic and os/signal still delivers. One that the program installs meanwhile
// stays.
//
// # Builds
//
// Drivers can be loaded on Linux, macOS and Windows, and on Android with cgo. Elsewhere, and with the build tag
// noopencl, the package compiles and reports [ErrNotInBuild]. On Linux, importing it makes a binary dynamically linked,
// unless that tag is set.
package opencl

// The files:
//
//	find.go, discovery.go      try each library that may be a driver, and rank the GPUs
//	remedy.go, android.go      say why there is no GPU, and what to do
//	diagnose.go, report.go     the diagnosis, and its text form
//	device.go, info.go         query a device's properties
//	family.go, lanes.go        recognise a GPU's family, and find its warp or sub-group size
//	context.go, program.go, kernel.go, queue.go, event.go   the OpenCL objects of those names
//	buffer.go, image.go, svm.go, bytes.go                   memory objects
//	transfer.go, pin.go        copy and map memory, and pin Go memory while a driver uses it
//	commandbuffer.go           record launches and replay them
//	bridge.go                  hands the GPU back end the functions that are not exported
//	call.go                    marshals a call into a driver without allocating
//	errors.go, status.go       the errors, and the names of status codes
//
// internal/search lists candidate libraries, internal/native loads them, and internal/driver binds their functions.
