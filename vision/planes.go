package vision

import (
	"errors"
	"fmt"
	"image"
	"image/draw"
	"reflect"
	"strings"
	"unsafe"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A plane is the rows of an image, or of its luma or its chroma.
type plane struct {
	pix                             []byte
	height, width, channels, stride int
}

// trim checks that the rows are there, and cuts off what follows them.
func (p *plane) trim() error {
	row := p.width * p.channels
	if p.height == 1 {
		p.stride = row
	}
	if p.stride < row {
		return fmt.Errorf("its stride is %d, but a row has %d bytes", p.stride, row)
	}
	if len(p.pix) < row || (len(p.pix)-row)/p.stride < p.height-1 {
		return fmt.Errorf("%d bytes are too few for %d rows of %d with a stride of %d", len(p.pix), p.height, row,
			p.stride)
	}
	p.pix = p.pix[:(p.height-1)*p.stride+row]
	return nil
}

func (p plane) row(y int) []byte { return p.pix[y*p.stride:][:p.width*p.channels] }

// planes are an image as a graph takes it.
type planes struct {
	format   Format
	all      []plane
	sampling [4]int // the chroma shifts across and down, then the first pixel's phase within its chroma sample
}

// chromaShifts are the binary logarithms of the pixels, across and down, that share their chroma.
var chromaShifts = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio444: {0, 0}, image.YCbCrSubsampleRatio422: {1, 0}, image.YCbCrSubsampleRatio420: {1, 1},
	image.YCbCrSubsampleRatio440: {0, 1}, image.YCbCrSubsampleRatio411: {2, 0}, image.YCbCrSubsampleRatio410: {2, 1},
}

func checkBounds(m image.Image) error {
	v := reflect.ValueOf(m)
	if m == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("it is nil")
	}
	if size := m.Bounds().Size(); min(size.X, size.Y) < 1 || max(size.X, size.Y) > imageops.MaxSide {
		return fmt.Errorf("it is %d×%d, expected sides from 1 to %d", size.X, size.Y, imageops.MaxSide)
	}
	return nil
}

// packedPlane returns the memory of an image that has one plane of bytes.
func packedPlane(m image.Image) (p plane, ok bool) {
	switch m := m.(type) {
	case *image.Gray:
		p.pix, p.stride = m.Pix, m.Stride
	case *image.RGBA:
		p.pix, p.stride = m.Pix, m.Stride
	case *image.NRGBA:
		p.pix, p.stride = m.Pix, m.Stride
	case *Packed:
		p.pix, p.stride = m.Pix, m.Stride
	default:
		return p, false
	}
	p.height, p.width, p.channels = m.Bounds().Dy(), m.Bounds().Dx(), FormatOf(m).channels()
	return p, true
}

// planesOf returns the checked planes of an image. They share its memory wherever a graph can read that.
func planesOf(m image.Image) (p planes, err error) {
	if err := checkBounds(m); err != nil {
		return p, err
	}

	p.format = FormatOf(m)
	switch m := m.(type) {
	case *Frame:
		err = p.setFrame(m)
	case *image.YCbCr:
		err = p.setYCbCr(m)
	default:
		err = p.setPacked(m)
	}
	if err != nil {
		return p, err
	}

	for i := range p.all {
		if err := p.all[i].trim(); err != nil {
			return p, err
		}
	}
	return p, nil
}

func (p *planes) setFrame(m *Frame) error {
	if !m.Format.isFrame() {
		return fmt.Errorf("it is a Frame of %v, expected NV21, NV12, NV21Full or NV12Full", m.Format)
	}
	chroma := p.subsample(m.Rect, image.Pt(1, 1))
	p.all = []plane{
		{m.Luma, m.Rect.Dy(), m.Rect.Dx(), 1, m.LumaStride},
		{m.Chroma, chroma.Y, chroma.X, 2, m.ChromaStride},
	}
	return nil
}

func (p *planes) setYCbCr(m *image.YCbCr) (err error) {
	shift := chromaShifts[m.SubsampleRatio]
	if min(m.Rect.Min.X, m.Rect.Min.Y) < 0 && shift != (image.Point{}) {
		if m, err = upsampleChroma(m); err != nil {
			return err
		}
		shift = image.Point{}
	}

	chroma := p.subsample(m.Rect, shift)
	p.all = []plane{
		{m.Y, m.Rect.Dy(), m.Rect.Dx(), 1, m.YStride},
		{m.Cb, chroma.Y, chroma.X, 1, m.CStride},
		{m.Cr, chroma.Y, chroma.X, 1, m.CStride},
	}
	return nil
}

func (p *planes) setPacked(m image.Image) (err error) {
	only, ok := packedPlane(m)
	if !ok {
		only, err = convertToPacked(m, p.format)
	}
	p.all = []plane{only}
	return err
}

// subsample records how chroma is subsampled in an image of the given bounds, and returns the size of a chroma plane.
func (p *planes) subsample(bounds image.Rectangle, shift image.Point) image.Point {
	phase := image.Pt(bounds.Min.X&(1<<shift.X-1), bounds.Min.Y&(1<<shift.Y-1))
	p.sampling = [4]int{shift.X, shift.Y, phase.X, phase.Y}
	return image.Pt((bounds.Dx()-1+phase.X)>>shift.X+1, (bounds.Dy()-1+phase.Y)>>shift.Y+1)
}

// upsampleChroma upsamples chroma to 4:4:4. It is for bounds below zero, where package image does not space chroma
// evenly.
func upsampleChroma(m *image.YCbCr) (*image.YCbCr, error) {
	luma := plane{m.Y, m.Rect.Dy(), m.Rect.Dx(), 1, m.YStride}
	if err := luma.trim(); err != nil {
		return nil, err
	}
	area := luma.width * luma.height
	chroma, err := pages.Allocate[byte](2 * area)
	if err != nil {
		return nil, err
	}
	all := &image.YCbCr{
		Y: m.Y, Cb: chroma[:area], Cr: chroma[area:], YStride: m.YStride, CStride: luma.width,
		SubsampleRatio: image.YCbCrSubsampleRatio444, Rect: m.Rect,
	}
	for i := range all.Cb {
		from := m.COffset(m.Rect.Min.X+i%luma.width, m.Rect.Min.Y+i/luma.width)
		if from < 0 || from >= min(len(m.Cb), len(m.Cr)) {
			return nil, errors.New("its chroma is too short")
		}
		all.Cb[i], all.Cr[i] = m.Cb[from], m.Cr[from]
	}
	return all, nil
}

// newImage returns a new image of a packed format.
func newImage(f Format, size image.Point) (image.Image, error) {
	pix := tensor.New(tensor.Uint8, size.Y, size.X, f.channels())
	return f.wrap(pix.Bytes(), size), pix.Err()
}

// convertToPacked converts an image of any type to a packed format.
func convertToPacked(m image.Image, f Format) (plane, error) {
	to, err := newImage(f, m.Bounds().Size())
	if err != nil {
		return plane{}, err
	}
	draw.Draw(to.(draw.Image), to.Bounds(), m, m.Bounds().Min, draw.Src)
	p, _ := packedPlane(to)
	return p, nil
}

// planeNames returns what the inputs for the planes are called. The first has the format in its name, so that a model
// refuses an image of another.
func planeNames(name string, f Format) []string {
	names := []string{name + "." + strings.ToLower(f.String())}
	switch {
	case f == YCbCr:
		return append(names, name+".cb", name+".cr")
	case f.isFrame():
		return append(names, name+".chroma")
	}
	return names
}

// planeFields is how many numbers describe a plane: its height, width and stride.
const planeFields = 3

// layoutName returns the name of the input that describes each plane, and then the chroma subsampling.
func layoutName(name string) string { return name + ".layout" }

// feed sets the inputs for the planes and their layout.
func (p planes) feed(in anylane.Tensors, name string) {
	layout := make([]int64, 0, planeFields*len(p.all)+len(p.sampling))
	for i, name := range planeNames(name, p.format) {
		each := p.all[i]
		in[name] = tensor.Of(each.pix, len(each.pix))
		layout = append(layout, int64(each.height), int64(each.width), int64(each.stride))
	}
	for _, n := range p.sampling {
		layout = append(layout, int64(n))
	}
	in[layoutName(name)] = tensor.Of(layout, len(layout))
}

// overlaps reports whether any plane lies partly between the ends of some memory.
func (p planes) overlaps(memory []byte) bool {
	start := func(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
	for _, each := range p.all {
		if start(each.pix) < start(memory)+uintptr(len(memory)) &&
			start(memory) < start(each.pix)+uintptr(len(each.pix)) {
			return true
		}
	}
	return false
}
