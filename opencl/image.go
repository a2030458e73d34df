package opencl

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/anylane/anylane/opencl/internal/driver"
)

// Format is the layout of an image's pixels. Every device with images has the RGBA formats; the others are common.
type Format int

// The formats. Kernels read Float and Unorm pixels with read_imagef, where Unorm is scaled to lie between 0 and 1, and
// the others with read_imagei or read_imageui.
const (
	RGBAFloat32 Format = iota + 1
	RGBAFloat16
	RGBAUnorm8
	RGBAUint8
	RGBAInt8
	RGBAUint32
	RGBAInt32
	RFloat32
	RFloat16
	RUnorm8
	RUint8
)

const orderR, orderRGBA = 0x10B0, 0x10B5

var formats = [...]struct {
	order, channel uint32 // as in cl_image_format
	bytes          int
}{
	RGBAFloat32: {orderRGBA, 0x10DE, 16},
	RGBAFloat16: {orderRGBA, 0x10DD, 8},
	RGBAUnorm8:  {orderRGBA, 0x10D2, 4},
	RGBAUint8:   {orderRGBA, 0x10DA, 4},
	RGBAInt8:    {orderRGBA, 0x10D7, 4},
	RGBAUint32:  {orderRGBA, 0x10DC, 16},
	RGBAInt32:   {orderRGBA, 0x10D9, 16},
	RFloat32:    {orderR, 0x10DE, 4},
	RFloat16:    {orderR, 0x10DD, 2},
	RUnorm8:     {orderR, 0x10D2, 1},
	RUint8:      {orderR, 0x10DA, 1},
}

// PixelBytes returns the size of a pixel, or 0 for a value that is not a format.
func (f Format) PixelBytes() int {
	if f < 0 || int(f) >= len(formats) {
		return 0
	}
	return formats[f].bytes
}

// Image is an array of pixels in one or two dimensions, which kernels read through the texture cache.
type Image struct {
	object
	format        Format
	width, height int
	pinned        *pinnedMemory
}

// RowPitch returns how many bytes apart rows of width pixels must lie in a buffer for [Buffer.NewImage] to accept it.
// Without [Info.ImageFromBuffer] the error is an [UnsupportedError].
func (i *Info) RowPitch(format Format, width int) (int, error) {
	if !i.ImageFromBuffer || i.PitchAlignment <= 0 {
		return 0, i.lacks("images made from buffers (cl_khr_image2d_from_buffer, with a pitch alignment)")
	}
	if err := i.checkImage(format, width, 1); err != nil {
		return 0, err
	}
	steps := (width-1)/i.PitchAlignment + 1
	if steps > math.MaxInt/i.PitchAlignment/format.PixelBytes() {
		return 0, invalid("a row of %d pixels is too long", width)
	}
	return steps * i.PitchAlignment * format.PixelBytes(), nil
}

func (i *Info) checkImage(format Format, width, height int) error {
	switch {
	case format.PixelBytes() == 0:
		return invalid("%d is not an image format", format)
	case width < 1 || height < 1 || width > i.MaxImageWidth || height > i.MaxImageHeight:
		return invalid("an image of %d×%d pixels: %s allows 1×1 to %d×%d", width, height, i.Name, i.MaxImageWidth,
			i.MaxImageHeight)
	}
	return nil
}

// NewImage makes an image whose content is undefined. It needs [Info.Images].
func (c *Context) NewImage(flags MemoryFlags, format Format, width, height int) (*Image, error) {
	if c.closed() {
		return nil, ErrClosed
	}
	if !c.device.Images {
		return nil, c.device.lacks("images")
	}
	if err := flags.check(); err != nil {
		return nil, err
	}
	return c.newImage(flags, Image{format: format, width: width, height: height}, 0, 0)
}

// NewImage makes an image that is a view of the buffer's memory, with the buffer's flags. Its rows lie rowPitch bytes
// apart, as [Info.RowPitch] gives, and the buffer holds the padding of the last row too. A sub-buffer or wrapped memory
// must start at a multiple of [Info.ImageBaseAlignment] pixels. Without [Info.ImageFromBuffer] the error is an
// [UnsupportedError].
func (b *Buffer) NewImage(format Format, width, height, rowPitch int) (*Image, error) {
	if b == nil || b.handle == 0 || b.context.closed() {
		return nil, ErrClosed
	}
	device := b.context.device
	least, err := device.RowPitch(format, width)
	if err != nil {
		return nil, err
	}
	step := device.PitchAlignment * format.PixelBytes()
	base := max(device.ImageBaseAlignment*format.PixelBytes(), 1)
	switch {
	case rowPitch < least || rowPitch%step != 0:
		return nil, invalid("a row pitch of %d bytes: want a multiple of %d that is at least %d", rowPitch, step, least)
	case height > b.size/rowPitch:
		return nil, invalid("%d rows of %d bytes do not fit in a buffer of %d", height, rowPitch, b.size)
	case (b.host+uintptr(b.start))%uintptr(base) != 0:
		return nil, invalid("an image's buffer must start at a multiple of %d bytes", base)
	}
	image, err := b.context.newImage(0, Image{format: format, width: width, height: height}, rowPitch, b.handle)
	if err == nil {
		image.pinned = b.pinned.retain()
	}
	return image, err
}

// NewImageBuffer makes an image of one row that is a view of the buffer's first width pixels, with the buffer's flags.
// Kernels take it as an image1d_buffer_t. It needs no extension and no padding, and may be as wide as
// [Info.MaxImageBufferWidth]. Without [Info.Images] the error is an [UnsupportedError].
func (b *Buffer) NewImageBuffer(format Format, width int) (*Image, error) {
	if b == nil || b.handle == 0 || b.context.closed() {
		return nil, ErrClosed
	}
	device := b.context.device
	switch most := device.MaxImageBufferWidth; {
	case most == 0:
		return nil, device.lacks("images")
	case format.PixelBytes() == 0:
		return nil, invalid("%d is not an image format", format)
	case width < 1 || width > most:
		return nil, invalid("an image of %d pixels: %s allows 1 to %d", width, device.Name, most)
	case width > b.size/format.PixelBytes():
		return nil, invalid("%d pixels of %d bytes do not fit in a buffer of %d", width, format.PixelBytes(), b.size)
	}

	image, err := b.context.createImage(image1DBuffer, 0, Image{format: format, width: width, height: 1}, 0, b.handle)
	if err == nil {
		image.pinned = b.pinned.retain()
	}
	return image, err
}

func (c *Context) newImage(flags MemoryFlags, image Image, rowPitch int, buffer uintptr) (*Image, error) {
	if err := c.device.checkImage(image.format, image.width, image.height); err != nil {
		return nil, err
	}
	return c.createImage(image2D, flags, image, rowPitch, buffer)
}

// These are values of cl_mem_object_type.
const image2D, image1DBuffer = 0x10F1, 0x10F6

func (c *Context) createImage(kind uint32, flags MemoryFlags, image Image, rowPitch int, buffer uintptr) (*Image, error) {
	description := &struct { // cl_image_desc
		kind                                          uint32
		width, height, depth, layers, row, slicePitch uintptr
		levels, samples                               uint32
		buffer                                        uintptr
	}{kind: kind, width: uintptr(image.width), height: uintptr(image.height), row: uintptr(rowPitch), buffer: buffer}
	f := c.device.begin()
	defer f.end()
	f.pinner.Pin(description)
	layout := formats[image.format]
	handle, err := f.create(driver.CreateImage, c.handle, uintptr(flags),
		f.copyOf(Bytes([]uint32{layout.order, layout.channel})), uintptr(unsafe.Pointer(description)), 0)
	if err != nil {
		return nil, err
	}
	image.object = object{c, handle}
	return &image, nil
}

// Size returns the image's width and height in pixels.
func (m *Image) Size() (width, height int) {
	if m == nil {
		return 0, 0
	}
	return m.width, m.height
}

// Close releases the image.
func (m *Image) Close() error {
	if m == nil || m.handle == 0 {
		return nil
	}
	defer m.pinned.release()
	return m.release(driver.ReleaseMemObject)
}

// WriteImage fills a whole image from pixels whose rows lie rowPitch bytes apart, or are packed if rowPitch is 0.
func (q *Queue) WriteImage(image *Image, pixels []byte, rowPitch int) error {
	return q.transferImage(driver.EnqueueWriteImage, image, pixels, rowPitch)
}

// ReadImage copies a whole image into pixels, laid out as for [Queue.WriteImage].
func (q *Queue) ReadImage(image *Image, pixels []byte, rowPitch int) error {
	return q.transferImage(driver.EnqueueReadImage, image, pixels, rowPitch)
}

func (q *Queue) transferImage(function driver.Function, image *Image, pixels []byte, rowPitch int) error {
	if q == nil || image == nil {
		return ErrClosed
	}
	if err := q.checkSameContext(&image.object); err != nil {
		return err
	}
	row := image.width * image.format.PixelBytes()
	rowPitch = cmp.Or(rowPitch, row)
	if rowPitch < row || len(pixels) < row || image.height-1 > (len(pixels)-row)/rowPitch {
		return invalid("%d bytes with a row pitch of %d do not hold %d rows of %d",
			len(pixels), rowPitch, image.height, row)
	}
	f := q.begin()
	defer f.end()
	return q.enqueue(f, nil, function, image.handle, blocking, f.words(0, 0, 0), image.region(f), uintptr(rowPitch), 0,
		f.pin(pixels))
}

// CopyToImage fills a whole image from packed rows in a buffer, from an offset in bytes.
func (q *Queue) CopyToImage(to *Image, from *Buffer, offset int, done *Event) error {
	if to == nil || to.handle == 0 {
		return ErrClosed
	}
	size := min(int64(to.width)*int64(to.height)*int64(to.format.PixelBytes()), math.MaxInt)
	if err := q.checkBuffer(from, offset, int(size)); err != nil {
		return err
	}
	if err := q.checkSameContext(&to.object); err != nil {
		return err
	}
	f := q.begin()
	defer f.end()
	return q.enqueue(f, done, driver.EnqueueCopyBufferToImage, from.handle, to.handle, uintptr(offset),
		f.words(0, 0, 0), to.region(f))
}

func (m *Image) region(f *callFrame) uintptr { return f.words(uintptr(m.width), uintptr(m.height), 1) }
