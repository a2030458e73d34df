package main

// #include "exports.h"
import "C"

import (
	"cmp"
	"image"
	"unsafe"

	"github.com/anylane/anylane/vision"
)

// borrowFrame returns an image that shares the caller's memory, except that planar chroma is copied.
func borrowFrame(f *C.anylane_frame) (image.Image, error) {
	if f.width < 1 || f.height < 1 {
		return nil, badArgument("the frame is %d×%d, expected at least 1×1", f.width, f.height)
	}
	bounds := image.Rect(0, 0, int(f.width), int(f.height))
	y, err := borrow("y", (*byte)(f.y), f.y_size)
	if err != nil || f.u == nil && f.v == nil {
		return &image.NRGBA{Pix: y, Stride: int(f.y_stride), Rect: bounds}, err
	}
	u, uErr := borrow("u", (*byte)(f.u), f.u_size)
	v, vErr := borrow("v", (*byte)(f.v), f.v_size)
	if err := cmp.Or(uErr, vErr); err != nil {
		return nil, err
	}

	columns, rows := int(f.width-1)/2+1, int(f.height-1)/2+1
	step, stride := int(f.uv_step), int(f.uv_stride)
	row := int64(columns-1)*int64(step) + 1
	if step < 1 || int64(stride) < row {
		return nil, badArgument("chroma has a step of %d and a stride of %d, which do not hold a row of %d", step, stride, columns)
	}
	extent := int64(rows-1)*int64(stride) + row
	if int64(min(len(u), len(v))) < extent {
		return nil, badArgument("u has %d bytes and v %d, expected at least %d", len(u), len(v), extent)
	}

	frame := &vision.Frame{Luma: y, LumaStride: int(f.y_stride), ChromaStride: stride, Rect: bounds}
	// Android shows interleaved chroma as two planes that are a byte apart, each a byte short of the whole.
	follows := func(first, second []byte) bool {
		return step == 2 && stride >= 2*columns && uintptr(unsafe.Pointer(&first[0]))+1 == uintptr(unsafe.Pointer(&second[0]))
	}
	nv12, nv21 := vision.NV12Full, vision.NV21Full
	if f.video_range != 0 {
		nv12, nv21 = vision.NV12, vision.NV21
	}
	switch {
	case follows(u, v):
		frame.Format = nv12
		frame.Chroma = unsafe.Slice(&u[0], extent+1)
	case follows(v, u):
		frame.Format = nv21
		frame.Chroma = unsafe.Slice(&v[0], extent+1)
	default:
		frame.Format = nv12
		frame.Chroma = interleave(u, v, rows, columns, stride, step)
		frame.ChromaStride = 2 * columns
	}
	return frame, nil
}

// interleave returns the chroma of NV12 from two planes, whose rows are stride bytes apart and their samples step.
func interleave(u, v []byte, rows, columns, stride, step int) []byte {
	chroma := make([]byte, 2*rows*columns)
	for r := range rows {
		to, u, v := chroma[2*r*columns:], u[r*stride:], v[r*stride:]
		for c := range columns {
			to[2*c], to[2*c+1] = u[c*step], v[c*step]
		}
	}
	return chroma
}
