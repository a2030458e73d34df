package opencl

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
)

const gatherSource = `__kernel void gather(__read_only image2d_t image, __global float4 *out) {
	const sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
	int x = get_global_id(0), y = get_global_id(1);
	out[y * get_global_size(0) + x] = read_imagef(image, exact, (int2)(x, y));
}`

// expectPixels reads an image of four floats to a pixel through a kernel.
func (b bench) expectPixels(image *Image, want []float32) {
	b.Helper()
	kernel, out := b.kernel(gatherSource, "gather"), b.floats(make([]float32, len(want))...)
	width, height := image.Size()
	check(b, kernel.SetArgs(image, out))
	check(b, b.queue.Launch(kernel, []int{width, height}, nil, nil))
	b.expect(out, want...)
}

func counting(count int) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(i + 1)
	}
	return values
}

func images(b bench) {
	const width, height = 5, 3
	pixels := counting(4 * width * height)
	image := keep(b.context.NewImage(ReadOnly, RGBAFloat32, width, height))(b)
	check(b, b.queue.WriteImage(image, Bytes(pixels), 0))
	b.expectPixels(image, pixels)

	slices.Reverse(pixels)
	check(b, b.queue.CopyToImage(image, b.floats(pixels...), 0, nil))
	const stride = 4 * (width + 1)
	padded := make([]float32, stride*height)
	check(b, b.queue.ReadImage(image, Bytes(padded), 4*stride))
	equal(b, padded[2*stride:][:4*width], pixels[2*4*width:])
	says(b, b.queue.ReadImage(image, Bytes(pixels), 4*stride), "do not hold 3 rows")
}

func TestKernelReadsAnImageBuffer(t *testing.T) {
	b := newBench(t, openRuntime(t, "Intel"))
	buffer, out := b.floats(make([]float32, 20)...), b.floats(make([]float32, 12)...)
	image := keep(buffer.NewImageBuffer(RGBAFloat32, 5))(t)
	check(t, b.queue.Write(buffer, 0, Bytes(counting(20)))) // after the image is made, which a copy would not see

	kernel := b.kernel(`kernel void skip(read_only image1d_buffer_t image, global float4 *out) {
		out[get_global_id(0)] = read_imagef(image, (int)get_global_id(0) + 2);
	}`, "skip")
	check(t, kernel.SetArgs(image, out))
	check(t, b.queue.Launch(kernel, []int{3}, nil, nil))
	b.expect(out, counting(20)[8:]...)

	says(t, failure(buffer.NewImageBuffer(RGBAFloat32, 6)), "do not fit")
	says(t, failure(buffer.NewImageBuffer(RGBAFloat32, 0)), "allows 1 to")
	says(t, failure(buffer.NewImageBuffer(0, 1)), "not an image format")
}

func TestEachFormatHasItsPixelSize(t *testing.T) {
	b := newBench(t, openRuntime(t, "Intel"))
	for format := RGBAFloat32; format <= RUint8; format++ {
		image := keep(b.context.NewImage(ReadOnly, format, 3, 2))(t)
		in, out := Bytes(counting(24))[:6*format.PixelBytes()], make([]byte, 24*4)
		check(t, b.queue.WriteImage(image, in, 0))
		check(t, b.queue.ReadImage(image, out, 0))
		equal(t, out, append(slices.Clone(in), make([]byte, len(out)-len(in))...))
	}
}

func TestKernelReadsAnImageMadeFromABuffer(t *testing.T) {
	const width, height = 200, 7
	b := newBench(t, openRuntime(t, "Intel"))
	device := b.context.Device()
	equal(t, device.ImageFromBuffer, true)
	pitch := must(device.RowPitch(RGBAFloat32, width))(t)
	equal(t, pitch, 1024*4)
	buffer := keep(b.context.NewBuffer(ReadOnly, pitch*height+1024))(t)
	image := keep(buffer.NewImage(RGBAFloat32, width, height, pitch))(t)
	// The rows are written after the image is made, which a copy would not see.
	pixels := counting(4 * width * height)
	for y := range height {
		check(t, b.queue.Write(buffer, y*pitch, Bytes(pixels[4*width*y:][:4*width])))
	}
	b.expectPixels(image, pixels)

	says(t, failure(buffer.NewImage(RGBAFloat32, width, height, 16*width)), "want a multiple of 1024")
	says(t, failure(buffer.NewImage(RGBAFloat32, width, height+1, pitch)), "do not fit")
	says(t, failure(keep(buffer.Sub(128, pitch))(t).NewImage(RGBAFloat32, width, 1, pitch)), "must start at a multiple")
}

func TestPoCLLacksFeatures(t *testing.T) {
	b := newBench(t, openRuntime(t, "PoCL"))
	device := b.context.Device()
	if !strings.HasPrefix(device.DriverVersion, "3.") {
		t.Skipf("PoCL %s has more features than 3.1", device.DriverVersion)
	}
	equal(t, []any{device.SubGroups, device.ImageFromBuffer, device.PitchAlignment, device.FP16},
		[]any{false, false, 0, false})
	equal(t, must(device.Lanes())(t).Source, Hint)
	for _, err := range []error{
		failure(device.RowPitch(RGBAFloat32, 4)),
		failure(b.floats(1, 2, 3, 4).NewImage(RGBAFloat32, 1, 1, 16)),
		failure(b.kernel(scaleSource, "scale").SubGroupSize([]int{1})),
	} {
		is(t, err, errors.ErrUnsupported)
		if lack, ok := errors.AsType[*UnsupportedError](err); !ok || lack.Device != device.Name {
			t.Errorf("got %v, want an UnsupportedError that names the device", err)
		}
	}
}

func TestRowPitch(t *testing.T) {
	for _, c := range []struct {
		alignment   int
		format      Format
		width, want int
	}{
		{1, RGBAFloat32, 7, 112}, {16, RGBAFloat16, 16, 128}, {16, RGBAFloat16, 17, 256}, {256, RUint8, 1, 256},
		{0, RGBAFloat32, 7, 0}, {16, RGBAFloat32, 0, 0}, {16, 0, 7, 0}, {64, RGBAFloat32, math.MaxInt, 0},
	} {
		info := Info{ImageFromBuffer: true, PitchAlignment: c.alignment, MaxImageWidth: math.MaxInt, MaxImageHeight: 1}
		if got, err := info.RowPitch(c.format, c.width); got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
}

func TestImageFromBufferNeedsTheWholeTokenAndAnAlignment(t *testing.T) {
	equal(t, openMock(t, define("EXTENSIONS", "cl_khr_image2d_from_buffer"), "-DPITCH=0").ImageFromBuffer, false)
	const extensions = " cl_khr_image2d_from_buffer_read_only  cl_khr_fp16_ext cl_qcom_dot_product8"
	device := openMock(t, define("EXTENSIONS", extensions))
	equal(t, []any{device.ImageFromBuffer, device.FP16, device.DotProduct}, []any{false, false, "cl_qcom_dot_product8"})
}
