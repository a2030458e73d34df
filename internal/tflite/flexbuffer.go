package tflite

import (
	"bytes"
	"math"
)

// The FlexBuffer types that a custom operator's options use.
const (
	flexInt   = 1
	flexUint  = 2
	flexFloat = 3
	flexMap   = 9
	flexBool  = 26
)

// maxKey bounds the search for the end of a key, so that keys which overlap take no quadratic time.
const maxKey = 64

// readFlexMap returns the numbers in a FlexBuffer map, by key. Such a buffer is read from its end, and its offsets
// point backwards.
func readFlexMap(data []byte) (map[string]float64, bool) {
	r := newReader(data)
	valid := func(width int) bool { return width == 1 || width == 2 || width == 4 || width == 8 }
	back := func(at int64, width int) int64 { return at - int64(r.unsigned(at, width)) }
	end := int64(len(data))
	rootType := r.unsigned(end-2, 1)
	rootWidth := int(r.unsigned(end-1, 1))
	if !valid(rootWidth) || rootType>>2 != flexMap {
		return nil, false
	}

	values := back(end-2-int64(rootWidth), rootWidth)
	width := 1 << (rootType & 3)
	step := int64(width)
	keys := back(values-3*step, width)
	keyWidth := int(r.unsigned(values-2*step, width))
	count := int64(r.unsigned(values-step, width))
	if !valid(keyWidth) || count < 0 || count > end {
		return nil, false
	}

	options := map[string]float64{}
	for i := int64(0); i < count && r.err == nil; i++ {
		start := back(keys+i*int64(keyWidth), keyWidth)
		at := values + i*step
		key, _, _ := bytes.Cut(r.span(start, min(end-start, maxKey)), []byte{0})
		switch kind := r.unsigned(values+count*step+i, 1) >> 2; {
		case kind == flexInt:
			options[string(key)] = float64(r.signed(at, width))
		case kind == flexUint || kind == flexBool:
			options[string(key)] = float64(r.unsigned(at, width))
		case kind == flexFloat && width == 4:
			options[string(key)] = float64(math.Float32frombits(uint32(r.unsigned(at, 4))))
		case kind == flexFloat && width == 8:
			options[string(key)] = math.Float64frombits(r.unsigned(at, 8))
		}
	}
	return options, r.err == nil
}
