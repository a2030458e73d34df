// Package rewrap gives the GPU back end one operation of package opencl that is too easy to misuse to be exported.
package rewrap

// Buffer opens a closed *opencl.Buffer from WrapMemory again, around other memory and with other opencl.MemoryFlags. It
// allocates nothing. Kernels must be given the buffer anew. Package opencl sets it.
var Buffer func(buffer any, flags uint32, memory []byte) error
