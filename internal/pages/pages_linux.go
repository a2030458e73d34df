package pages

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func mapFile(file *os.File, offset int64, size int) []byte {
	data, _ := unix.Mmap(int(file.Fd()), offset, size, unix.PROT_READ, unix.MAP_PRIVATE)
	return data
}

func mapZeros(size int) []byte {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil
	}
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE)
	return data
}

// revoke frees whole pages but keeps their addresses, so that a stale reference faults and never reads other data.
func revoke(data []byte) {
	if len(data) > 0 && unix.Mprotect(data, unix.PROT_NONE) == nil {
		evict(data)
	}
}

func evict(data []byte) { _ = unix.Madvise(data, unix.MADV_DONTNEED) }
func unmap(data []byte) { _ = unix.Munmap(data) }

const (
	hugePage = 2 << 20
	// leastHuge is the smallest allocation that is advised, so that a small one does not make a whole huge page
	// resident.
	leastHuge = hugePage / 8
)

// AdviseHugePages asks for huge pages behind large memory that has just been allocated. They take one fault where small
// ones take 512, and save TLB misses. The advice goes out to whole huge pages, which neighbours in the heap
// then share.
func AdviseHugePages(memory []byte) {
	if len(memory) < leastHuge {
		return
	}
	start := uintptr(unsafe.Pointer(&memory[0]))
	first, end := start&^(hugePage-1), (start+uintptr(len(memory))+hugePage-1)&^(hugePage-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, end-first, unix.MADV_HUGEPAGE)
}
