package pages

import "os"

const (
	// LeastScratch keeps the waste of rounding to pages, and the system calls of Free, small beside a block's contents.
	LeastScratch = 64 << 10
	// regionBytes is the least that is mapped at once, so that neighbouring blocks share huge pages.
	regionBytes = 16 << 20
	// mostBlocks bounds the pieces into which Free can cut the regions; see mostFiles.
	mostBlocks = 8192
)

// A Scratch is memory outside the Go heap for the weights that a load derives from a file's, such as their transposes.
// Left to the garbage collector, they would stay resident beside their packed copies. A block that has been freed faults
// when it is read; see debug.SetPanicOnFault. A Scratch is for one goroutine, and a nil one has no memory to give.
type Scratch struct {
	regions [][]byte
	unused  []byte // the end of the last region
	blocks  map[uintptr][]byte
	freed   map[uintptr]bool
}

// Allocate returns zeros that start on a page. It returns nil where the heap must serve: for a small size, when the
// system refuses, and on a system other than Linux.
func (s *Scratch) Allocate(size int) []byte {
	page := os.Getpagesize()
	room := (size + page - 1) / page * page
	if s == nil || size < LeastScratch || len(s.blocks) >= mostBlocks {
		return nil
	}

	if room > len(s.unused) {
		region := newRegion(max(room, regionBytes))
		if region == nil {
			return nil
		}
		revoke(s.unused) // its huge page may be resident
		s.regions = append(s.regions, region)
		s.unused = region
	}
	if s.blocks == nil {
		s.blocks, s.freed = map[uintptr][]byte{}, map[uintptr]bool{}
	}

	block := s.unused[:room]
	s.unused = s.unused[room:]
	s.blocks[address(block)] = block
	return block[:size:size]
}

// newRegion returns nil if the memory is refused, or would take what the Go runtime needs under a resource limit.
func newRegion(size int) (region []byte) {
	if size >= leastProbed && exceedsMachine(int64(size)) {
		return nil
	}
	if _, limited := headroom(); !limited {
		return mapZeros(size)
	}
	allocateByGrowing(int64(size), func(int) { region = mapZeros(size) })
	return region
}

// Free gives the block that starts with data back to the system. Any other memory is left as it is.
func (s *Scratch) Free(data []byte) {
	if s == nil || s.blocks[address(data)] == nil {
		return
	}
	unmarkLastRead(data)
	revoke(s.blocks[address(data)])
	delete(s.blocks, address(data))
	s.freed[address(data)] = true
}

// FreeUnless frees each block that is not needed, which is asked by the block's first byte.
func (s *Scratch) FreeUnless(needed func(first *byte) bool) {
	if s == nil {
		return
	}
	for _, block := range s.blocks {
		if !needed(&block[0]) {
			s.Free(block)
		}
	}
}

// IsFreed reports whether data starts a block that has been freed. No address is used twice.
func (s *Scratch) IsFreed(data []byte) bool { return s != nil && s.freed[address(data)] }

// Close frees every block.
func (s *Scratch) Close() {
	for _, block := range s.blocks {
		unmarkLastRead(block)
	}
	for _, region := range s.regions {
		unmap(region)
	}
	*s = Scratch{}
}
