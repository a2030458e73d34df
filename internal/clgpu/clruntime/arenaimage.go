package clruntime

import (
	"errors"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// A kernel can read activations through the texture cache, from an image of one row that is a view of their whole
// arena. So values keep their layout, and every kernel writes them as a buffer. An arena that is read so ends with a
// pixel of zeros, at which a convolution points the taps that fall in its padding.
//
// A launch then reads an image and writes to the buffer behind it, though never the same bytes. OpenCL leaves that
// undefined. It needs only that the image is the buffer's own memory, and the texture cache is emptied between launches.

// ImageFormats are the pixels of four elements.
var ImageFormats = map[tensor.Type]opencl.Format{tensor.Float32: opencl.RGBAFloat32, tensor.Float16: opencl.RGBAFloat16}

// zeroPixels is what follows an arena's values.
var zeroPixels [bufferAlignment]byte

// zerosAt returns where the zeros are after an arena's values.
func zerosAt(arenaBytes int) int { return intmath.RoundUp(arenaBytes, bufferAlignment) }

// ViewedArenaBytes returns what an arena of values takes if it is read as an image.
func ViewedArenaBytes(arenaBytes int) int { return zerosAt(arenaBytes) + len(zeroPixels) }

// An arenaView names an image of an arena.
type arenaView struct {
	arena  int
	format opencl.Format
}

// imageReach returns the bytes that an image of halves can span, which is as far as one of floats can at least.
func (d *Device) imageReach() int {
	return int(min(int64(d.CL.MaxImageBufferWidth)*int64(opencl.RGBAFloat16.PixelBytes()), int64(d.MaxAllocation())))
}

// ArenaImages reports whether the device's kernels can read arenas as images. That limits the size of an arena, which is
// accepted only down to 1 GiB.
func (d *Device) ArenaImages() bool {
	return !d.Family.Tiled() && d.imageReach() >= min(d.MaxAllocation(), 1<<30)
}

// maxArenaBytes returns the most bytes of values in one arena.
func (d *Device) maxArenaBytes() int {
	if d.ArenaImages() {
		return d.imageReach()/bufferAlignment*bufferAlignment - len(zeroPixels)
	}
	return d.MaxAllocation()
}

// HasArenaImage reports whether a kernel can read an operand that is in quads through an image.
func (d *Device) HasArenaImage(o backend.Operand) bool {
	inArena := o.Buffer != nil && o.Buffer.Space == backend.InArena
	return inArena && ImageFormats[StorageType(o)] != 0 && d.ArenaImages()
}

// reserveArenas grows the arenas for the program, and makes the images that its launches read.
func (s *State) reserveArenas(queue *opencl.Queue) error {
	wanted := map[arenaView]bool{}
	viewed := make([]bool, len(s.program.Arenas))
	for _, step := range s.program.Steps {
		for _, a := range step.Work.(*Launch).arguments {
			if a.kind == arenaImageArgument {
				wanted[arenaView{a.buffer.Index, opencl.Format(a.words[0])}] = true
				viewed[a.buffer.Index] = true
			}
		}
	}

	for i, size := range s.program.Arenas {
		if err := s.reserveArena(queue, i, size, viewed[i]); err != nil {
			return err
		}
	}

	for view := range wanted {
		if s.images[view] != nil {
			continue
		}
		arena := s.arenas[view.arena]
		width := min(arena.Size()/view.format.PixelBytes(), s.CL.MaxImageBufferWidth)
		image, err := arena.NewImageBuffer(view.format, width)
		if err != nil {
			return err
		}
		s.images[view] = image
	}
	return nil
}

// reserveArena makes room for size bytes of values, and for the zeros after them if the arena is viewed as an image.
func (s *State) reserveArena(queue *opencl.Queue, index, size int, viewed bool) error {
	arena := &s.arenas[index]
	needed := size
	if viewed {
		needed = ViewedArenaBytes(size)
	}
	if needed > arena.Size() {
		if err := errors.Join(s.closeImages(), arena.reserve(s.Engine, needed)); err != nil {
			return err
		}
	}

	if !viewed {
		return nil
	}
	return queue.StartWrite(arena.Buffer, zerosAt(size), zeroPixels[:], nil)
}

func (s *State) closeImages() (err error) {
	for _, image := range s.images {
		err = errors.Join(err, image.Close())
	}
	clear(s.images)
	return err
}
