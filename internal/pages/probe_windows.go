package pages

import "golang.org/x/sys/windows"

// obtainable reports whether the system would commit size bytes now.
func obtainable(size int) bool {
	start, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err == nil && windows.VirtualFree(start, 0, windows.MEM_RELEASE) == nil
}
