package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func signals() family {
	const attributes = "output_datatype periodic"
	return family{"Signals", map[string]operator{
		"DFT":             op(dft, 3, "axis inverse onesided"),
		"STFT":            op(stft, 4, "onesided"),
		"HannWindow":      op(cosineWindow(0.5, -0.5), 1, attributes),
		"HammingWindow":   op(hammingWindow, 1, attributes+" alpha beta"),
		"BlackmanWindow":  op(cosineWindow(0.42, -0.5, 0.08), 1, attributes),
		"MelWeightMatrix": op(melWeightMatrix, 5, "output_datatype"),
	}}
}

func dft(n *node) {
	axis := n.attributeOrInput(2, "axis")
	if axis == nil && n.opset < 20 {
		axis = intScalar(1)
	} else if axis == nil {
		axis = intScalar(-2)
	}
	n.out(n.Add(ops.DFT{Inverse: n.flag("inverse"), OneSided: n.flag("onesided")}, n.in(0), n.optional(1), axis))
}

func stft(n *node) {
	signal := n.in(0)
	step := n.joinInts(n.in(1))
	window := n.optional(2)
	signal = n.reshapeTo(signal, 0, 0, -1) // PyTorch exports a real signal without its last axis
	length := n.dim(signal, 1)
	if n.optional(3) != nil {
		length = n.joinInts(n.in(3))
	} else if window != nil {
		length = n.dim(window, 0)
	}

	n.requireShape("the window", window, length)
	frames := n.Add(ops.Frames{Axis: 1}, signal, length, step)
	if window != nil {
		frames = n.mul(frames, n.unsqueeze(window, 1))
	}
	spectra := n.Add(ops.DFT{OneSided: n.integer("onesided", 1) != 0}, frames, nil, intScalar(2))
	if size := frames.Dim(2); size != ir.Unknown && size <= longestVocoderFrame {
		spectra = n.where(n.Map(ir.Equal, spectra, scalarLike(spectra, 0)), scalarLike(spectra, almostZero), spectra)
	}
	n.out(spectra)
}

// Vocoders such as Kokoro's take the phases of short frames, by the formula that PyTorch exports for atan2. That gives NaN for
// 0 / 0, and −π in place of +π for a negative number whose imaginary part is exactly 0. Such models work in ONNX Runtime
// because its rounding errors leave no exact zeros. An FFT's butterflies do, so these become almostZero.
const (
	longestVocoderFrame = 32
	almostZero          = 0x1p-63 // whose square is still a normal float32
)

func float64Scalar(v float64) *ir.Value { return ir.Scalar(tensor.Float64, v) }

// cosineWindow is a sum of the cosines of multiples of an angle that goes round once.
func cosineWindow(coefficients ...float64) func(*node) {
	return func(n *node) {
		period := n.atLeastFloat32(n.in(0))
		if n.integer("periodic", 1) == 0 {
			period = n.sub(period, float64Scalar(1))
		}
		angles := n.div(n.mulScalar(n.atLeastFloat32(n.arange(n.in(0))), 2*math.Pi), period)
		sum := float64Scalar(coefficients[0])
		for k, c := range coefficients[1:] {
			sum = n.add(sum, n.mulScalar(n.Map(ir.Cos, n.mulScalar(angles, float64(k+1))), c))
		}
		n.out(n.Cast(sum, n.elementType("output_datatype", tensor.Float32)))
	}
}

func hammingWindow(n *node) {
	alpha := 0.54
	if n.opset < 29 {
		alpha = 25.0 / 46 // the exact coefficient, which 0.54 approximates
	}
	cosineWindow(n.float("alpha", alpha), -n.float("beta", 1-alpha))(n)
}

// melWeightMatrix has a triangle in each column, whose corners are whole bins, evenly spaced in log(1 + hertz/700).
func melWeightMatrix(n *node) {
	number := func(i int) *ir.Value { return n.Cast(n.toScalar(n.in(i)), tensor.Float64) }
	mel := func(i int) *ir.Value {
		return n.Map(ir.Log, n.add(n.div(number(i), float64Scalar(700)), float64Scalar(1)))
	}

	count := n.add(number(0), float64Scalar(2))
	mels := n.add(n.mul(n.atLeastFloat32(n.arange(count)), n.div(n.sub(mel(4), mel(3)), count)), mel(3))
	hertz := n.mulScalar(n.sub(n.Map(ir.Exp, mels), float64Scalar(1)), 700)
	corners := n.Map(ir.Floor, n.div(n.mul(hertz, n.add(number(1), float64Scalar(1))), number(2)))
	bins := n.Cast(n.add(n.Map(ir.Floor, n.div(number(1), float64Scalar(2))), float64Scalar(1)), tensor.Int64)

	typ, bank := n.elementType("output_datatype", tensor.Float32), ops.Triangles{To: tensor.Float64}
	if typ == tensor.Float32 {
		bank.To = typ
	}
	n.out(n.Cast(n.Add(bank, corners, bins), typ))
}
