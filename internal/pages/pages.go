// Package pages asks the system for what makes large weights cheap: files that are mapped and not copied, and huge pages.
package pages

import (
	"bytes"
	"os"
	"runtime"
)

// A File is the contents of a file, which must not be written to, nor used after Close. If the file is cut short
// meanwhile, reading them faults; see debug.SetPanicOnFault.
type File struct {
	Data   []byte
	mapped bool
}

// Open maps a file, or reads one that cannot be mapped, such as a pipe.
func Open(name string) (File, error) {
	if data := mapFile(name); data != nil {
		return File{data, true}, nil
	}
	data, err := os.ReadFile(name)
	return File{Data: data}, err
}

// Shed gives back the memory behind what has been read so far. The contents stay, and are fetched again when needed.
func (f File) Shed() {
	if f.mapped {
		shed(f.Data)
	}
}

// IsCutShort reports whether the end of the contents has gone. The caller must have set debug.SetPanicOnFault.
func (f File) IsCutShort() (gone bool) {
	defer func() { gone = recover() != nil }()
	if f.mapped {
		runtime.KeepAlive(bytes.Clone(f.Data[len(f.Data)-1:]))
	}
	return false
}

// Close releases the contents.
func (f File) Close() {
	if f.mapped {
		unmap(f.Data)
	}
}
