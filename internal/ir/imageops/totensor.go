package imageops

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Normalisation makes the number level·Scale + Bias from one channel.
type Normalisation struct {
	Channel     int
	Scale, Bias float64
}

// ToTensor turns an image into a tensor [1, height, width, channels] of float32, or rounded and clamped, of uint8 or
// int8.
type ToTensor struct {
	Type     tensor.Type
	Channels []Normalisation
}

// Element returns the element that a normalisation makes of a level.
func (l ToTensor) Element(r Normalisation, level uint8) float64 {
	v := float64(level)*r.Scale + r.Bias
	switch l.Type {
	case tensor.Uint8:
		return float64(Saturate(v))
	case tensor.Int8:
		return min(max(math.Floor(v+0.5), -128), 127)
	}
	return v
}

// Infer implements ir.Op.
func (l ToTensor) Infer(in []ir.Info) ([]ir.Info, error) {
	shape, err := expectOneImage(in)
	if err != nil {
		return nil, err
	}
	if l.Type != tensor.Float32 && l.Type != tensor.Uint8 && l.Type != tensor.Int8 {
		return nil, fmt.Errorf("the type is %v, expected float32, uint8 or int8", l.Type)
	}
	if len(l.Channels) < 1 || len(l.Channels) > len(Pixel{}) {
		return nil, fmt.Errorf("the result has %d channels, expected 1 to 4", len(l.Channels))
	}
	for _, r := range l.Channels {
		if r.Channel < 0 || r.Channel >= shape[2] {
			return nil, fmt.Errorf("an image of shape %v has no channel %d", shape, r.Channel)
		}
		if err := checkFinite("the normalisation", r.Scale, r.Bias); err != nil {
			return nil, err
		}
	}
	return ir.OneOutput(l.Type, ir.Shape{1, shape[0], shape[1], len(l.Channels)})
}
