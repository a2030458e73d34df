package kernel

import "math"

// Narrow is one whole panel of weights that are kept as codes of 4 or 8 bits. Its rows come in runs, in which a column
// has one scale and one zero point. A weight is (code − zero point) · scale.
type Narrow struct {
	Bits        int
	Runs, Words int       // the words that a column has in each run
	Codes       []uint32  // word after word of all the columns; the low bits of a word are its first row
	Scales      []float32 // a row for each run
	Zeros       Matrix    // the same

	// For MultiplyNarrow: a row of factors, each multiplied by PlaceValue, and for each run minus the sum of its factors.
	In, Totals []float32
	Out        Matrix
	args       narrowArgs
}

// narrowArgs is what the assembly reads, with distances in bytes.
type narrowArgs struct {
	codes, scales, zeros, in, totals, out uintptr
	runs, words, zerosStep, pitch         int
}

// PlaceValue makes up for a code being converted where it lies in its word, which saves a shift. The top one is
// shifted down, since it would be taken for a sign.
func PlaceValue(bits, row int) float32 {
	return float32(math.Ldexp(1, -(row * bits % 32 % (32 - bits))))
}

func (n *Narrow) aim(panel, outRows int) *narrowArgs {
	if n.Bits != 4 && n.Bits != 8 || n.Words < 1 || len(n.Codes) < n.Runs*n.Words*panel || len(n.Scales) < n.Runs*panel {
		panic("kernel: narrow weights are smaller than their use")
	}
	n.args = narrowArgs{
		codes: address(n.Codes), scales: address(n.Scales), zeros: n.Zeros.address(n.Runs, panel), in: address(n.In),
		totals: address(n.Totals), out: n.Out.address(outRows, panel), runs: n.Runs, words: n.Words,
		zerosStep: 4 * n.Zeros.Pitch, pitch: 4 * n.Out.Pitch,
	}
	return &n.args
}

func (n *Narrow) rows() int { return n.Runs * n.Words * 32 / n.Bits }

// MultiplyNarrow sets the first row of Out to the product of the factors and the panel.
func (s *Set) MultiplyNarrow(n *Narrow) {
	p := n.aim(s.Panel, 1)
	if len(n.In) < n.rows() || len(n.Totals) < n.Runs {
		panic("kernel: the factors are fewer than the rows of the weights")
	}
	if multiply := s.narrowMultiply[n.Bits/8]; multiply != nil {
		multiply(p)
		return
	}
	for j := range s.Panel {
		total, in := float32(0), n.In
		for run := range n.Runs {
			sum := n.Totals[run] * n.Zeros.Data[run*n.Zeros.Pitch+j]
			for i := range n.Words {
				word := n.Codes[(run*n.Words+i)*s.Panel+j]
				for shift := 0; shift < 32-n.Bits; shift, in = shift+n.Bits, in[1:] {
					sum += float32(int32(word&((1<<n.Bits-1)<<shift))) * in[0]
				}
				sum, in = sum+float32(word>>(32-n.Bits))*in[0], in[1:]
			}
			total += sum * n.Scales[run*s.Panel+j]
		}
		n.Out.Data[j] = total
	}
}

// ExpandNarrow writes the weights to Out, row after row, so that the rows may overlap.
func (s *Set) ExpandNarrow(n *Narrow) {
	p := n.aim(s.Panel, n.rows())
	if expand := s.narrowExpand[n.Bits/8]; expand != nil {
		expand(p)
		return
	}
	for row := range n.rows() {
		word, run := row*n.Bits/32, row*n.Bits/32/n.Words
		for j := range s.Panel {
			code := n.Codes[word*s.Panel+j] >> (row * n.Bits % 32) & (1<<n.Bits - 1)
			n.Out.Data[row*n.Out.Pitch+j] = (float32(code) - n.Zeros.Data[run*n.Zeros.Pitch+j]) * n.Scales[run*s.Panel+j]
		}
	}
}
