// Package pages asks the system for what makes large weights cheap: files that are mapped and not copied, and huge pages.
package pages

import "os"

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

// Close releases the contents.
func (f File) Close() {
	if f.mapped {
		unmap(f.Data)
	}
}
