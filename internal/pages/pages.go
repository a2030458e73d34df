// Package pages asks the system for what makes large weights cheap: files that are mapped and not copied, and huge pages.
package pages

import (
	"bytes"
	"runtime"
)

// A File is the contents of a file, which must not be written to, nor used after Close. If the file is cut short
// meanwhile, reading them faults; see debug.SetPanicOnFault.
type File struct{ Data []byte }

// Map maps a file. Its Data is nil where that cannot be done, as for a pipe or on a system other than Linux.
func Map(name string) File { return File{mapFile(name)} }

// Shed gives back the memory behind what has been read so far. The contents stay, and are fetched again when needed.
func (f File) Shed() {
	if f.Data != nil {
		shed(f.Data)
	}
}

// IsCutShort reports whether the end of the contents has gone. The caller must have set debug.SetPanicOnFault.
func (f File) IsCutShort() (gone bool) {
	defer func() { gone = recover() != nil }()
	if f.Data != nil {
		runtime.KeepAlive(bytes.Clone(f.Data[len(f.Data)-1:]))
	}
	return false
}

// Close releases the contents.
func (f File) Close() {
	if f.Data != nil {
		unmap(f.Data)
	}
}
