package main

// #include "exports.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/anylane/anylane/vision"
)

// A converter has a pipeline for each kind of frame that it has met.
type converter struct {
	width, height int
	fit           C.int32_t
	normalisation vision.Normalisation

	mutex     sync.Mutex
	pipelines map[frameKind]*vision.Pipeline
}

type frameKind struct {
	format   vision.Format
	rotation int // 0, 90, 180 or 270
	mirror   bool
}

//export anylane_new_converter
func anylane_new_converter(how *C.const_conversion, out *C.anylane_handle, message **C.char) C.anylane_status {
	return guard(message, func() (err error) {
		if how == nil || out == nil {
			return badArgument("conversion or converter is NULL")
		}
		*out = 0
		if how.fit < C.ANYLANE_STRETCH || how.fit > C.ANYLANE_LETTERBOX {
			return badArgument("the fit is %d, expected STRETCH, CROP or LETTERBOX", how.fit)
		}

		n := vision.Normalisation{Scale: float64(how.scale), BGR: how.bgr != 0, ChannelsLast: how.channels_last != 0}
		if n.Type, err = typeOf(cmp.Or(how._type, C.ANYLANE_FLOAT32)); err != nil {
			return err
		}
		for i := range n.Mean {
			n.Mean[i], n.Std[i] = float64(how.mean[i]), float64(how.std[i])
		}

		c := &converter{
			width: int(how.width), height: int(how.height), fit: how.fit, normalisation: n,
			pipelines: map[frameKind]*vision.Pipeline{},
		}
		if _, err := c.pipeline(frameKind{format: vision.NV21Full}); err != nil {
			return badArgument("%w", err)
		}
		*out = newHandle(c)
		return nil
	})
}

// pipeline returns the pipeline for a kind of frame, which it compiles on first use.
func (c *converter) pipeline(kind frameKind) (*vision.Pipeline, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if p := c.pipelines[kind]; p != nil {
		return p, nil
	}

	// The frame is rotated after it has been resized, when that is cheaper.
	width, height := c.width, c.height
	if kind.rotation%180 != 0 {
		width, height = height, width
	}
	steps := []vision.Step{c.resize(width, height)}
	if kind.rotation != 0 {
		steps = append(steps, vision.Rotate(kind.rotation))
	}
	if kind.mirror {
		steps = append(steps, vision.Mirror())
	}
	p, err := vision.Compile(kind.format, append(steps, vision.Normalise(c.normalisation)))
	if err == nil {
		c.pipelines[kind] = p
	}
	return p, err
}

func (c *converter) resize(width, height int) vision.Step {
	switch c.fit {
	case C.ANYLANE_CROP:
		return vision.Cover(width, height, vision.Bilinear)
	case C.ANYLANE_LETTERBOX:
		return vision.Letterbox(width, height, vision.Bilinear, nil)
	}
	return vision.Resize(width, height, vision.Bilinear)
}

func (c *converter) Close() (err error) {
	for _, p := range c.pipelines {
		err = errors.Join(err, p.Close())
	}
	return err
}

//export anylane_convert
func anylane_convert(handle C.anylane_handle, frame *C.const_frame, out *C.anylane_tensor, message **C.char) C.anylane_status {
	return guard(message, func() error {
		return with(handle, "converter", func(c *converter) error {
			if frame == nil || out == nil {
				return badArgument("frame or result is NULL")
			}
			return c.convert(frame, out)
		})
	})
}

func (c *converter) convert(frame *C.anylane_frame, out *C.anylane_tensor) error {
	if frame.rotation%90 != 0 {
		return badArgument("the rotation is %d, expected a multiple of 90", frame.rotation)
	}
	picture, err := borrowFrame(frame)
	if err != nil {
		return err
	}
	rotation := int(frame.rotation%360+360) % 360
	p, err := c.pipeline(frameKind{vision.FormatOf(picture), rotation, frame.mirror != 0})
	if err != nil {
		return err
	}
	r, err := newResult("the result", out)
	if err != nil {
		return err
	}
	if err := p.TensorInto(context.Background(), r.Tensor, picture); err != nil {
		return badArgument("%w", err)
	}
	return deliver(r)
}
