package indexing

import (
	"math"
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An entry is the index of an element, and the key by which it is sorted.
type entry struct {
	key   int64
	index int
}

// An order turns the bits of elements into keys that ascend as they are to be sorted, so that one sort serves every type. Both
// zeros have one key. So have all NaNs, which count as larger than any number.
type order struct {
	width    int   // in bytes
	infinity int64 // its bits, or 0 for an integer type
	isSigned bool
	flip     int64 // all ones to descend
}

var infinities = map[tensor.Type]int64{
	tensor.Float16: 0x7c00, tensor.BFloat16: 0x7f80, tensor.Float32: 0x7f800000, tensor.Float64: 0x7ff << 52,
}

func newOrder(t tensor.Type, descends bool) order {
	o := order{width: ir.ElementSize(t), infinity: infinities[t], isSigned: ir.IsSigned(t)}
	if descends {
		o.flip = -1
	}
	return o
}

func (o order) isNaN(key int64) bool { return o.infinity != 0 && key^o.flip > o.infinity }

// load sets the key of each entry from element index·stride of some memory.
func (o order) load(entries []entry, data []byte, stride int) {
	switch o.width {
	case 1:
		loadKeys(o, entries, kernel.As[int8](data), stride)
	case 2:
		loadKeys(o, entries, kernel.As[int16](data), stride)
	case 4:
		loadKeys(o, entries, kernel.As[int32](data), stride)
	default:
		loadKeys(o, entries, kernel.As[int64](data), stride)
	}
}

func loadKeys[T int8 | int16 | int32 | int64](o order, entries []entry, data []T, stride int) {
	magnitudeBits := int64(math.MaxInt64) >> (64 - 8*unsafe.Sizeof(T(0)))
	if o.infinity == 0 {
		flip := o.flip
		if !o.isSigned { // flipping the sign makes a signed comparison unsigned
			flip ^= ^magnitudeBits
		}
		for i := range entries {
			entries[i].key = int64(data[entries[i].index*stride]) ^ flip
		}
		return
	}

	for i := range entries {
		bits := int64(data[entries[i].index*stride])
		magnitude, sign := bits&magnitudeBits, bits>>63
		key := (magnitude ^ sign) - sign
		if magnitude > o.infinity {
			key = o.infinity + 1
		}
		entries[i].key = key ^ o.flip
	}
}

// number gives entries the indices from first on.
func number(entries []entry, first int) {
	for i := range entries {
		entries[i].index = first + i
	}
}
