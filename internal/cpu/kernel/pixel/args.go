package pixel

// rowArgs is the one argument of every assembly kernel. A kernel reads the first group of fields, and the group that is
// named for it. It broadcasts a uint32 to all lanes, so a byte or a 16-bit value is repeated to fill one.
type rowArgs struct {
	in, out                 [4]uintptr // the rows of a kernel that takes a fixed number
	count                   int        // elements in a row
	taps, tapsEnd           uintptr    // the list of row addresses of a kernel that takes any number
	weights                 uintptr    // 32 bits for each tap, or a horizontal resampler's table
	prefetchIn, prefetchOut uintptr    // see Row
	pixelBytes              int        // from one tap to the next, for kernels that find their own

	// Linear filters, whose FilterPass explains these. The ints are 0 or 1. verticalPolyphase has a bias too.
	bias, half, reciprocal, postScale, signMask uint32
	absolute, clampsAtZero, divides, postScales int
	signedBias                                  uint32

	// Reductions.
	identity uint32 // from which a minimum, maximum or sum starts
	halfTaps uint32 // for medianOfN, the taps that lie above the median

	// thresholdU8, whose Masks explain these.
	threshold, belowAnd, belowOr, aboveAnd, aboveOr uint32

	// Horizontal resampling, whose Resampler explains these.
	windows, windowsEnd, shuffles uintptr
	inEnd                         uintptr // in[0], moved on by a pixel for each tap
	outStep                       int

	// verticalLinear.
	fraction uint32 // the weight of in[1], in Q15

	// Halving.
	pairShuffle, packShuffle uintptr

	// Warps. In each pair, x comes before y.
	deltas        [2]uintptr // the int32 that each output pixel adds to the origin
	origin        [2]uint32
	strides       [2]uint32 // the bytes in a pixel, and in a row
	top, bottom   uintptr   // the image, from its first row and from its second
	gatherOffsets [16]int32 //nolint:unused // scratch for the assembly

	// YUV to RGB, whose YUVMatrix explains these.
	black, lumaWeight uint32
	chromaWeights     [3][2]uint32
}
