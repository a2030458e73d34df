//go:build unix

package kernel

import (
	"flag"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

var (
	unfenced = flag.Bool("unfenced", false, "leave out the guard pages, for qemu, whose masked loads read every lane")

	fenced     [16][]byte
	nextFenced int
)

// guarded returns memory that ends at a page which faults when touched. It is reused after 16 more calls.
func guarded(n int) []float32 {
	const size = 1 << 18
	memory := &fenced[nextFenced%len(fenced)]
	if nextFenced++; *memory == nil {
		all, err := unix.Mmap(-1, 0, size+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		if err == nil && !*unfenced {
			err = unix.Mprotect(all[size:], unix.PROT_NONE)
		}
		if *memory = all; err != nil {
			panic(err)
		}
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&(*memory)[size-4*n])), n)
}
