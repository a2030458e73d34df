package picture

// A file may describe its colour space without an ICC profile. This file makes the profile that says the same, so that
// every output format can carry it and one converter serves for all.

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf16"

	"github.com/kovidgoyal/imaging/prism/meta/icc"
)

// chromaticities are the CIE x and y of white, red, green and blue, in the order of PNG's cHRM chunk.
type chromaticities [4][2]float64

var (
	d65         = [2]float64{0.3127, 0.3290}
	illuminantC = [2]float64{0.310, 0.316}
	bt709       = chromaticities{d65, {0.640, 0.330}, {0.300, 0.600}, {0.150, 0.060}} // and sRGB
	bt601       = chromaticities{d65, {0.630, 0.340}, {0.310, 0.595}, {0.155, 0.070}}
)

// primariesByCode is table 2 of ITU-T H.273.
var primariesByCode = map[int]chromaticities{
	1:  bt709,
	4:  {illuminantC, {0.670, 0.330}, {0.210, 0.710}, {0.140, 0.080}},
	5:  {d65, {0.640, 0.330}, {0.290, 0.600}, {0.150, 0.060}},
	6:  bt601,
	7:  bt601,
	8:  {illuminantC, {0.681, 0.319}, {0.243, 0.692}, {0.145, 0.049}},
	9:  {d65, {0.708, 0.292}, {0.170, 0.797}, {0.131, 0.046}},            // BT.2020
	11: {{0.314, 0.351}, {0.680, 0.320}, {0.265, 0.690}, {0.150, 0.060}}, // DCI-P3
	12: {d65, {0.680, 0.320}, {0.265, 0.690}, {0.150, 0.060}},            // Display P3
	22: {d65, {0.630, 0.340}, {0.295, 0.605}, {0.155, 0.077}},
}

// A transferFunction maps a stored value to linear light, both from 0 to 1.
type transferFunction func(float64) float64

const transferPQ, transferHLG = 16, 18

// curvesByCode is from table 3 of ITU-T H.273. The others are sRGB's, or a video camera's, which browsers show as sRGB.
var curvesByCode = map[int]transferFunction{
	4: power(2.2), 5: power(2.8), 8: power(1), 17: power(2.6), transferPQ: pqCurve, transferHLG: hlgCurve,
}

func power(gamma float64) transferFunction {
	return func(v float64) float64 { return math.Pow(v, gamma) }
}

func sRGBCurve(v float64) float64 {
	if v <= 0.04045 {
		return v / 12.92
	}
	return math.Pow((v+0.055)/1.055, 2.4)
}

// pqCurve is SMPTE ST 2084.
func pqCurve(v float64) float64 {
	const m1, m2, c1, c2, c3 = 2610.0 / 16384, 2523.0 / 32, 3424.0 / 4096, 2413.0 / 128, 2392.0 / 128
	e := math.Pow(v, 1/m2)
	return toneMap(10000 * math.Pow(max(e-c1, 0)/(c2-c3*e), 1/m1))
}

// hlgCurve is ITU-R BT.2100's, on a display of 1,000 cd/m².
func hlgCurve(v float64) float64 {
	const a, b, c = 0.17883277, 0.28466892, 0.55991073
	scene := v * v / 3
	if v > 0.5 {
		scene = (math.Exp((v-c)/a) + b) / 12
	}
	return toneMap(1000 * math.Pow(scene, 1.2))
}

// toneMap fits a luminance in cd/m² to an ordinary display. It is linear up to a knee, and then approaches white.
func toneMap(luminance float64) float64 {
	const referenceWhite, knee = 203, 0.5 // the white is ITU-R BT.2408's
	light := luminance / referenceWhite
	if light <= knee {
		return light
	}
	return 1 - (1-knee)*(1-knee)/(light+1-2*knee)
}

// codePointICC returns nil for sRGB, for which an unspecified code also stands.
func codePointICC(primariesCode, transferCode int) []byte {
	primaries, known := primariesByCode[primariesCode]
	if !known {
		primaries = bt709
	}
	return matrixICC(primaries, curvesByCode[transferCode])
}

// gammaICC takes the payloads of PNG's gAMA and cHRM, either of which may be missing. It returns nil for sRGB.
func gammaICC(gAMA, cHRM []byte) []byte {
	number := func(field []byte) float64 { return float64(binary.BigEndian.Uint32(field)) / 100_000 }

	// Encoders write a gamma of 1/2.2, rounded in various ways, to mean sRGB.
	var toLinear transferFunction
	if len(gAMA) == 4 && number(gAMA) > 0 && math.Abs(number(gAMA)-1/2.2) > 0.001 {
		toLinear = power(1 / number(gAMA))
	}

	primaries := bt709
	if len(cHRM) == 32 {
		var stated chromaticities
		difference := 0.0
		for i := range 8 {
			stated[i/2][i%2] = number(cHRM[4*i:])
			difference = max(difference, math.Abs(stated[i/2][i%2]-bt709[i/2][i%2]))
		}
		if difference > 0.001 {
			primaries = stated
		}
	}
	if primaries != bt709 && toLinear == nil && len(gAMA) == 4 {
		toLinear = power(2.2) // as in Adobe RGB
	}
	return matrixICC(primaries, toLinear)
}

const iccHeaderBytes = 128

// d50 is the white of ICC's connection space, as XYZ.
var d50 = [3]float64{0.9642, 1, 0.8249}

// bradford maps XYZ to the cone responses in which one white is adapted to another.
var bradford = icc.Matrix3{{0.8951, 0.2664, -0.1614}, {-0.7502, 1.7135, 0.0367}, {0.0389, -0.0685, 1.0296}}

// rescaled returns the matrix whose columns are those of basis, each scaled so that the vector from maps to to.
func rescaled(basis icc.Matrix3, from, to [3]float64) (icc.Matrix3, error) {
	inverse, err := basis.Inverted()
	x, y, z := inverse.Transform(to[0], to[1], to[2])
	return basis.Multiply(icc.Matrix3{{x / from[0], 0, 0}, {0, y / from[1], 0}, {0, 0, z / from[2]}}), err
}

// toD50 returns the matrix that adapts the white, and the one from linear RGB to adapted XYZ (ICC.1, annex E).
func (c chromaticities) toD50() (adaptation, toXYZ icc.Matrix3, ok bool) {
	x, y := c[0][0], c[0][1]
	white := [3]float64{x / y, 1, (1 - x - y) / y}
	var primaries icc.Matrix3
	for i, p := range c[1:] {
		primaries[0][i], primaries[1][i], primaries[2][i] = p[0], p[1], 1-p[0]-p[1]
	}
	unadapted, err := rescaled(primaries, [3]float64{1, 1, 1}, white)
	if err != nil || y == 0 {
		return adaptation, toXYZ, false
	}

	var cones [3]float64
	cones[0], cones[1], cones[2] = bradford.Transform(white[0], white[1], white[2])
	fromCones, _ := bradford.Inverted()
	fromAdaptedCones, _ := rescaled(fromCones, cones, d50)
	adaptation = fromAdaptedCones.Multiply(bradford)
	return adaptation, adaptation.Multiply(unadapted), true
}

// matrixICC returns a version 4 display profile. A nil curve is sRGB's. It returns nil for sRGB itself, and for
// primaries that span no space.
func matrixICC(primaries chromaticities, toLinear transferFunction) []byte {
	adaptation, toXYZ, ok := primaries.toD50()
	if !ok || primaries == bt709 && toLinear == nil {
		return nil
	}
	if toLinear == nil {
		toLinear = sRGBCurve
	}

	column := func(i int) []byte { return iccNumbers("XYZ ", toXYZ[0][i], toXYZ[1][i], toXYZ[2][i]) }
	table := iccCurve(toLinear)
	return encodeICC([]iccTag{
		{"desc", iccText("RGB")}, {"cprt", iccText("No copyright")},
		{"wtpt", iccNumbers("XYZ ", d50[:]...)},
		{"chad", iccNumbers("sf32", slices.Concat(adaptation[0][:], adaptation[1][:], adaptation[2][:])...)},
		{"rXYZ", column(0)}, {"gXYZ", column(1)}, {"bXYZ", column(2)},
		{"rTRC", table}, {"gTRC", table}, {"bTRC", table},
	})
}

type iccTag struct {
	name string
	data []byte // a multiple of 4 bytes
}

func iccType(name string) []byte { return append([]byte(name), 0, 0, 0, 0) }

// iccNumbers writes 16.16 fixed point.
func iccNumbers(typeName string, values ...float64) []byte {
	data := iccType(typeName)
	for _, v := range values {
		data = binary.BigEndian.AppendUint32(data, uint32(int32(math.Round(v*0x10000))))
	}
	return data
}

// iccCurve has an entry for each 8-bit level.
func iccCurve(toLinear transferFunction) []byte {
	data := binary.BigEndian.AppendUint32(iccType("curv"), 256)
	for level := range 256 {
		data = binary.BigEndian.AppendUint16(data, uint16(math.Round(toLinear(float64(level)/255)*0xffff)))
	}
	return data
}

func iccText(text string) []byte {
	const records, recordBytes, textOffset = 1, 12, 28
	units := utf16.Encode([]rune(text))
	data, _ := binary.Append(iccType("mluc"), binary.BigEndian, []uint32{records, recordBytes})
	data = append(data, "enUS"...)
	data, _ = binary.Append(data, binary.BigEndian, []uint32{uint32(2 * len(units)), textOffset})
	data, _ = binary.Append(data, binary.BigEndian, units)
	return append(data, make([]byte, len(data)%4)...)
}

func encodeICC(tags []iccTag) []byte {
	order := binary.BigEndian
	profile := make([]byte, iccHeaderBytes)
	copy(profile[8:], "\x04\x30\x00\x00mntr"+modelRGB+"XYZ ")
	_, _ = binary.Encode(profile[24:], order, []uint16{2026, 1, 1}) // a fixed date keeps the output reproducible
	copy(profile[36:], "acsp")
	copy(profile[68:], iccNumbers("XYZ ", d50[:]...)[8:])

	const entryBytes = 12
	profile = order.AppendUint32(profile, uint32(len(tags)))
	start := len(profile) + entryBytes*len(tags)
	var contents []byte
	for _, tag := range tags {
		profile = append(profile, tag.name...)
		profile = order.AppendUint32(profile, uint32(start+len(contents)))
		profile = order.AppendUint32(profile, uint32(len(tag.data)))
		contents = append(contents, tag.data...)
	}

	profile = append(profile, contents...)
	order.PutUint32(profile, uint32(len(profile)))
	return profile
}
