package picture

import (
	"bufio"
	"cmp"
	"fmt"
	"image"
	"io"
	"math"

	"github.com/anylane/anylane/cmd/anylane/internal/picture/heif"
	"github.com/anylane/anylane/internal/pages"
)

// A Limit is the most pixels that an image may have. 0 stands for DefaultLimit.
type Limit int

// DefaultLimit is above the 200 million of the largest phone cameras.
const DefaultLimit Limit = 1 << 28

// decodingBytes is about what a pixel takes while it is decoded.
const decodingBytes = 10

// Check refuses a size that is empty or over the limit.
func (l Limit) Check(size image.Point) error {
	// The decoders panic unless the bytes of an image can be counted in an int, at up to 8 for each pixel.
	most := min(cmp.Or(l, DefaultLimit), math.MaxInt/8, Limit(math.MaxInt32))
	switch {
	case min(size.X, size.Y) < 1:
		return fmt.Errorf("an image of %d×%d has no pixels", size.X, size.Y)
	case size.X > int(most)/size.Y:
		return fmt.Errorf("an image of %d×%d is over the limit of %d pixels, which --max-pixels changes", size.X, size.Y, most)
	}
	return nil
}

// admit is Check for an image that is about to be decoded. It also refuses one for which the system has no memory, since
// a decoder that runs out ends the process.
func (l Limit) admit(size image.Point) (err error) {
	if err := l.Check(size); err != nil {
		return err
	}

	defer pages.Recover(&err)
	pages.Require(decodingBytes * int64(size.X) * int64(size.Y))
	return nil
}

// CheckFile refuses an image that is over the limit, having read only its header. Anything else passes.
func (l Limit) CheckFile(file io.ReaderAt) error {
	// TIFF's header can be anywhere, and its decoder reads all before that unless it finds a ReadAt.
	r := struct {
		*bufio.Reader
		io.ReaderAt
	}{bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64)), file}
	start, _ := r.Peek(r.Size())
	if size, _, _, err := readNetpbmHeader(start); err == nil {
		return l.Check(size)
	}
	if heif.Is(start) {
		container, err := heif.Parse(file)
		if err != nil {
			return nil
		}
		return l.Check(container.Largest)
	}
	if header, _, err := image.DecodeConfig(r); err == nil {
		return l.Check(image.Pt(header.Width, header.Height))
	}
	return nil
}
