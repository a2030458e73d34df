package pages

import (
	"cmp"
	"os"
	"slices"
	"sync"
)

// ResidentWindow is how much of a mapped file stays resident beside the weights that are made from it. Code that reads
// a larger constant does so in parts of this size, and reports each to MarkRead.
const ResidentWindow = 4 << 20

// mostFiles keeps well below Linux's default of 65,530 mappings, past which the Go runtime cannot grow its heap.
const mostFiles = 8192

// A File is the contents of a file, which must not be written to, nor used after Close. If the file is cut short
// meanwhile, reading them faults; see debug.SetPanicOnFault.
type File struct {
	Data     []byte
	whole    []byte // Data, from the start of its first page
	consumed int    // bytes since the last Evict; guarded by mapped
}

// mapped lists the open files by address, so that code which reads a constant need not know where it came from.
var mapped struct {
	sync.Mutex
	files []*File
}

// search returns the index of the mapped file that holds an address, or else where such a file would go.
func search(at uintptr) (index int, found bool) {
	return slices.BinarySearchFunc(mapped.files, at, func(f *File, at uintptr) int {
		if at-address(f.Data) < uintptr(len(f.Data)) {
			return 0
		}
		return cmp.Compare(address(f.Data), at)
	})
}

// Map maps a part of a regular file, which may then be closed. It returns nil where that cannot be done, as on a system
// other than Linux.
func Map(file *os.File, offset, size int64) *File {
	before := offset % int64(os.Getpagesize())
	size += before

	mapped.Lock()
	defer mapped.Unlock()
	if len(mapped.files) >= mostFiles || int64(int(size)) != size {
		return nil
	}

	f := &File{whole: mapFile(file, offset-before, int(size))}
	if len(f.whole) <= int(before) {
		unmap(f.whole)
		return nil
	}
	f.Data = f.whole[before:]
	index, _ := search(address(f.Data))
	mapped.files = slices.Insert(mapped.files, index, f)
	return f
}

// Evict gives back the memory behind what has been read so far. The contents stay, and are fetched again when needed.
func (f *File) Evict() { evict(f.whole) }

// Close releases the contents.
func (f *File) Close() {
	mapped.Lock()
	index, _ := search(address(f.Data))
	mapped.files = slices.Delete(mapped.files, index, index+1)
	mapped.Unlock()
	unmap(f.whole)
}

// IsMapped reports whether data is part of a File.
func IsMapped(data []byte) bool {
	mapped.Lock()
	defer mapped.Unlock()
	_, found := search(address(data))
	return found
}

// MarkRead notes that data has been read. If it is part of a File, that is evicted after each ResidentWindow. The whole
// file is, because a page fault maps the neighbours of a page too.
func MarkRead(data []byte) {
	mapped.Lock()
	index, found := search(address(data))
	if !found {
		mapped.Unlock()
		return
	}

	f := mapped.files[index]
	f.consumed += len(data)
	due := f.consumed >= min(ResidentWindow, len(f.Data)/2)
	if due {
		f.consumed = 0
	}
	mapped.Unlock()

	if due {
		f.Evict()
	}
}

// Copy copies src to dst, which is at least as long. If src is part of a File, only a ResidentWindow of it is resident
// at once.
func Copy(dst, src []byte) {
	for part := range slices.Chunk(src, ResidentWindow) {
		dst = dst[copy(dst, part):]
		MarkRead(part)
	}
}
