//go:build unix

package guarded

import (
	"flag"
	"os"

	"golang.org/x/sys/unix"
)

var (
	unfenced = flag.Bool("unfenced", false, "leave out the guard pages, for qemu, whose masked loads read every lane")

	regions    [16][]byte
	nextRegion int
)

const regionSize = 1 << 18

// beforeGuard returns the last bytes before the guard page of the next region.
func beforeGuard(size int) []byte {
	region := &regions[nextRegion%len(regions)]
	nextRegion++
	if *region == nil {
		all, err := unix.Mmap(-1, 0, regionSize+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		if err == nil && !*unfenced {
			err = unix.Mprotect(all[regionSize:], unix.PROT_NONE)
		}
		if err != nil {
			panic(err)
		}
		*region = all
	}
	return (*region)[regionSize-size : regionSize]
}
