package pixel

import (
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A lineKind is a kernel that makes one row of an image.
type lineKind uint8

const (
	bytesToWords lineKind = iota
	wordsToBytes
	bytesByWords
	bytesToFloats
	floatsToBytes
	bytesByFloats
	bytesByPairs
	bytesByInts
	roundInts
	halveBytes
	halveTriples
	leastOfNine
	greatestOfNine
	leastTwice
	greatestTwice
	medianTwice
	medianOf25
	leastByte
	greatestByte
	totalByte
	medianOfNine
	medianOfMany
	thresholdBytes
	blendWords
	rampBytes
	split3
	split4
	join3
	join4
	chromaPairs // each of these three makes three channels, and the one after it four
	chromaPairs4
	chromaHalves
	chromaHalves4
	chromaWhole
	chromaWhole4
	pickOne
	pickTwo
	pickMany
	warpNearest
	warpGrey
	warpColour
	lineKinds
)

// A Line is the operands of a kernel for images: rows of Count elements, which are bytes unless the kernel says
// otherwise. No output may overlap an input, since the end of a row is done by a block that overlaps the one before.
type Line struct {
	In    [][]byte
	Out   []byte
	Count int
	// Ahead may hold a row that is about to be read, and one that is about to be written, for a kernel to prefetch.
	Ahead [2][]byte

	args lineArgs
	taps []uintptr
}

// lineArgs is what the assembly sees. Each kernel has its own use for the arrays.
type lineArgs struct {
	in, out                [4]uintptr
	ahead                  [2]uintptr
	count                  int
	taps, tapsEnd, weights uintptr
	step, channels         int
	numbers                [8]uint32
	offsets                [16]int32 //nolint:unused // for the assembly's own use
	// The stages of a division, as a Weighing has them.
	absolute, signed, divides, dividesAgain int
}

// Forget drops the rows, so that they can be freed.
func (l *Line) Forget() {
	clear(l.In[:cap(l.In)])
	l.Out, l.Ahead = nil, [2][]byte{}
}

// line returns a kernel, unless there is none or it takes more at once than the count, in vectors of bytes.
func (s *Set) line(kind lineKind, count, vectors int) func(*lineArgs) {
	if count < 4*s.Lanes*vectors {
		return nil
	}
	return s.lines[kind]
}

// start returns where a row is, once it has checked that it holds so many bytes.
func start(row []byte, size int) uintptr {
	if len(row) < size {
		panic("pixel: a row is smaller than its use")
	}
	return kernel.Address(row)
}

// aim points the arguments at the output and lists the inputs, given the bytes in their elements.
func (l *Line) aim(in, out int) *lineArgs {
	if len(l.taps) < len(l.In) {
		l.taps = make([]uintptr, len(l.In))
	}
	p, taps := &l.args, l.taps[:len(l.In)]
	p.count, p.out[0] = l.Count, start(l.Out, l.Count*out)
	p.in[0] = kernel.Address(l.In[0])
	for i, row := range l.In {
		taps[i] = start(row, l.Count*in)
	}
	l.aimAhead()
	p.taps = kernel.Address(taps)
	p.tapsEnd = p.taps + uintptr(len(taps))*unsafe.Sizeof(p.taps)
	return p
}

// aimAhead never leaves an address of zero, whose prefetch would walk the page tables each time.
func (l *Line) aimAhead() {
	for i, row := range &l.Ahead {
		if l.args.ahead[i] = kernel.Address(row); row == nil {
			l.args.ahead[i] = kernel.Address(l.Out)
		}
	}
}

// elements returns the first n of a row that holds a wider type, and is aligned for it.
func elements[T any](row []byte, n int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&row[:n*int(unsafe.Sizeof(*new(T)))][0])), n)
}

func everyByte(b uint8) uint32 { return uint32(b) * 0x01010101 }
func bothWords(w int) uint32   { return uint32(uint16(w)) * 0x10001 }

// scaled is the rounded product of a word and a fraction in 15 bits.
func scaled(x, fraction int) int { return (x*fraction + 1<<14) >> 15 }

func clampedLevel(x int) uint8 { return uint8(min(max(x, 0), 255)) }
