package pages

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func mapFile(name string) []byte {
	// A pipe must be opened only once, by its reader.
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || int64(int(info.Size())) != info.Size() {
		return nil
	}
	data, _ := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	return data
}

func shed(data []byte)  { _ = unix.Madvise(data, unix.MADV_DONTNEED) }
func unmap(data []byte) { _ = unix.Munmap(data) }

const (
	hugePage  = 2 << 20
	leastHuge = hugePage / 8
)

// Huge asks for huge pages behind large memory that has just been allocated. They take one fault where small ones take
// 512, and spare the misses of the TLB. The advice goes out to whole huge pages, which neighbours in the heap then share.
func Huge(memory []byte) {
	if len(memory) < leastHuge {
		return
	}
	start := uintptr(unsafe.Pointer(&memory[0]))
	first, end := start&^(hugePage-1), (start+uintptr(len(memory))+hugePage-1)&^(hugePage-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, end-first, unix.MADV_HUGEPAGE)
}
