package pixel

import (
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Row is the operands of a row kernel: rows of Count elements, which are bytes unless the kernel says otherwise. No
// output may overlap an input, since the end of a row is done by a block that overlaps the one before.
type Row struct {
	In    [][]byte
	Out   []byte
	Count int
	// A kernel may prefetch these: a row that is about to be read, and one that is about to be written. Either may be
	// nil.
	PrefetchIn, PrefetchOut []byte

	args rowArgs
	taps []uintptr
}

// Release drops the rows, so that they can be freed.
func (r *Row) Release() {
	clear(r.In[:cap(r.In)])
	r.Out, r.PrefetchIn, r.PrefetchOut = nil, nil, nil
}

// bind checks the rows, given the bytes in an element of the inputs and of the output, and points the arguments at
// them.
func (r *Row) bind(inSize, outSize int) *rowArgs {
	if len(r.taps) < len(r.In) {
		r.taps = make([]uintptr, len(r.In))
	}
	taps := r.taps[:len(r.In)]
	for i, row := range r.In {
		taps[i] = checkedAddress(row, r.Count*inSize)
	}

	p := &r.args
	p.count = r.Count
	p.in[0] = taps[0]
	p.out[0] = checkedAddress(r.Out, r.Count*outSize)
	p.taps, p.tapsEnd = addressRange(taps)
	p.prefetchIn, p.prefetchOut = r.prefetchAddress(r.PrefetchIn), r.prefetchAddress(r.PrefetchOut)
	return p
}

// prefetchAddress never returns zero, whose prefetch would walk the page tables each time.
func (r *Row) prefetchAddress(row []byte) uintptr {
	if row == nil {
		return kernel.Address(r.Out)
	}
	return kernel.Address(row)
}

// checkedAddress returns where a row is, once it has checked that it holds so many bytes.
func checkedAddress(row []byte, size int) uintptr {
	if len(row) < size {
		panic("pixel: a row is smaller than its use")
	}
	return kernel.Address(row)
}

// addressRange returns where a list starts and ends.
func addressRange(list []uintptr) (start, end uintptr) {
	start = kernel.Address(list)
	return start, start + uintptr(len(list))*unsafe.Sizeof(start)
}

// elements returns the first n of a row that holds a wider type, and is aligned for it.
func elements[T any](row []byte, n int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&row[:n*int(unsafe.Sizeof(*new(T)))][0])), n)
}
