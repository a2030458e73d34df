// Package pages asks the system for what makes large weights cheap: files that are mapped and not copied, scratch memory
// that goes back at once, and huge pages.
package pages

import "unsafe"

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
