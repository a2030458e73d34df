//go:build unix

package pages

import "golang.org/x/sys/unix"

// obtainable reports whether the system would map size bytes now.
func obtainable(size int) bool {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err == nil && unix.Munmap(data) == nil
}
