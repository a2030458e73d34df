package picture

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"runtime"
	"slices"
	"sync"

	"github.com/kovidgoyal/imaging/prism/meta/icc"
	"github.com/anylane/anylane/vision"
)

// ToSRGB converts an image from the profile's colour space. Grey stays grey. Colours that sRGB lacks are clipped.
func (p Profile) ToSRGB(m image.Image) (image.Image, error) {
	if p.icc == nil {
		return m, nil
	}
	c, err := newConverter(p)
	if err != nil || c.changesNothing {
		return m, err
	}

	// Apply copies, so that the caller's pixels stay as they are.
	if vision.FormatOf(m) == vision.Gray {
		copied, err := Apply(m, vision.Convert(vision.Gray))
		if err != nil {
			return nil, err
		}
		return copied, c.convertGreys(copied.(*image.Gray).Pix, 1)
	}
	copied, err := Apply(m, vision.Convert(vision.NRGBA))
	if err != nil {
		return nil, err
	}
	if p.model() == modelGrey {
		return copied, c.convertGreys(copied.(*image.NRGBA).Pix, 4)
	}
	return copied, c.convertColours(copied.(*image.NRGBA).Pix)
}

// cmykToSRGB converts CMYK by its profile. Without one, the inks are left to the plain formula of the standard library.
func cmykToSRGB(inks *image.CMYK, p Profile) (image.Image, error) {
	if p.model() != modelCMYK {
		return inks, nil
	}
	c, err := newConverter(p)
	if err != nil {
		return nil, err
	}
	return (*image.RGBA)(inks), c.convertColours(inks.Pix)
}

type converter struct {
	pipeline       *icc.Pipeline
	fromCMYK       bool
	changesNothing bool
}

var errBadProfile = errors.New("its colour profile is damaged, or of a kind that cannot be converted to sRGB")

// recoverBadProfile turns the panic that package icc may raise for a damaged profile into an error.
func recoverBadProfile(err *error) {
	if recover() != nil {
		*err = errBadProfile
	}
}

func newConverter(p Profile) (c converter, err error) {
	defer recoverBadProfile(&err)
	if !tagsFit(p.icc) {
		return c, errBadProfile
	}
	profile, err := icc.DecodeProfile(bytes.NewReader(p.icc))
	if err != nil {
		return c, errBadProfile
	}

	// This is what image editors do by default.
	const intent, compensateBlack = icc.RelativeColorimetricRenderingIntent, true
	const clamp, mapGamut, optimise = true, false, true
	channels := map[string]int{modelGrey: 1, modelRGB: 3, modelCMYK: 4}
	c.pipeline, err = profile.CreateTransformerToSRGB(intent, compensateBlack, channels[p.model()], clamp, mapGamut, optimise)
	if err != nil {
		return c, fmt.Errorf("%w: %w", errBadProfile, err)
	}
	c.fromCMYK = p.model() == modelCMYK
	c.changesNothing = p.model() == modelRGB && profile.IsSRGB()
	return c, nil
}

// tagsFit checks the sizes that package icc allocates on trust.
func tagsFit(profile []byte) bool {
	const entryBytes = 12
	order := binary.BigEndian
	table := section(profile, iccHeaderBytes+4, entryBytes*uint64(order.Uint32(profile[iccHeaderBytes:])))
	for entry := range slices.Chunk(table, entryBytes) {
		if section(profile, uint64(order.Uint32(entry[4:])), uint64(order.Uint32(entry[8:]))) == nil {
			return false
		}
	}
	return table != nil
}

func toLevel(v float64) uint8 { return uint8(min(max(v, 0), 1)*255 + 0.5) }

// convertGreys maps each channel but alpha as a grey.
func (c converter) convertGreys(pix []uint8, channels int) (err error) {
	defer recoverBadProfile(&err)
	var table [256]uint8
	for level := range table {
		v := float64(level) / 255
		_, green, _ := c.pipeline.Transform(v, v, v)
		table[level] = toLevel(green)
	}

	for i, level := range pix {
		if i%channels != 3 {
			pix[i] = table[level]
		}
	}
	return nil
}

// convertColours converts pixels of four bytes in place, on every core.
func (c converter) convertColours(pix []uint8) error {
	const pixelBytes = 4
	share := (len(pix)/pixelBytes/runtime.GOMAXPROCS(0) + 1) * pixelBytes
	parts := slices.Collect(slices.Chunk(pix, share))

	errs := make([]error, len(parts))
	var group sync.WaitGroup
	for i, part := range parts {
		group.Go(func() {
			defer recoverBadProfile(&errs[i])
			in, out := make([]float64, pixelBytes), make([]float64, pixelBytes)
			for pixel := range slices.Chunk(part, pixelBytes) {
				c.convertPixel(pixel, in, out)
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// convertPixel uses in and out as scratch.
func (c converter) convertPixel(pixel []uint8, in, out []float64) {
	for i, level := range pixel {
		in[i] = float64(level) / 255
	}
	if c.fromCMYK {
		c.pipeline.TransformGeneral(out, in)
		pixel[3] = 255
	} else {
		out[0], out[1], out[2] = c.pipeline.Transform(in[0], in[1], in[2])
	}
	pixel[0], pixel[1], pixel[2] = toLevel(out[0]), toLevel(out[1]), toLevel(out[2])
}
