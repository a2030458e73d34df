package vector

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// An online softmax takes a row in pieces, and divides by its total only at the end (Milakov and Gimelshein, "Online
// normalizer calculation for softmax", 2018).

// A SoftmaxState is what an online softmax knows of one row so far.
type SoftmaxState struct {
	Peak   float32 // the largest score, but never −∞, so that a piece of nothing else gives zeros
	Total  float32 // of e^(score − Peak)
	Factor float32 // by which to multiply whatever was computed from the earlier pieces
}

// softmaxStateSize is the bytes in one.
const softmaxStateSize = 12

// EmptySoftmax is the state of a row with no scores.
var EmptySoftmax = SoftmaxState{Peak: -math.MaxFloat32}

// A SoftmaxPiece is the next scores of some rows. It has at least one row and column.
type SoftmaxPiece struct {
	Scores  kernel.Matrix
	Scale   float32
	Mask    kernel.Matrix  // may be empty
	States  []SoftmaxState // one for each row
	Columns int
	args    rowArgs
}

// Exponentiate replaces each score by e^(score · Scale + mask − Peak), after it has raised the Peak of the row to cover the
// piece. A denormal result may become zero.
func (s *Set) Exponentiate(piece *SoftmaxPiece) {
	p, rows, assembly := &piece.args, len(piece.States), s.exponentials
	p.out, p.outPitch = piece.Scores.Address(rows, piece.Columns), 4*piece.Scores.Pitch
	if piece.Mask.Data != nil {
		p.a, p.aPitch = piece.Mask.Address(rows, piece.Columns), 4*piece.Mask.Pitch
		assembly = s.maskedExponentials
	}
	if assembly == nil {
		for row := range rows {
			piece.fallback(row)
		}
		return
	}

	p.b, p.bPitch = kernel.Address(piece.States), softmaxStateSize
	p.vectors, p.tail = s.split(piece.Columns)
	p.rows, p.x, p.ones = rows, piece.Scale, kernel.Address(ones[:])
	assembly(p)
}

func (p *SoftmaxPiece) fallback(row int) {
	scores, state := p.Scores.Row(row, p.Columns), &p.States[row]
	peak := state.Peak
	for i := range scores {
		scores[i] *= p.Scale
		if p.Mask.Data != nil {
			scores[i] += p.Mask.Data[row*p.Mask.Pitch+i]
		}
		peak = max(peak, scores[i])
	}

	factor := math.Exp(float64(state.Peak) - float64(peak))
	total := factor * float64(state.Total)
	for i, score := range scores {
		scores[i] = float32(math.Exp(float64(score) - float64(peak)))
		total += float64(scores[i])
	}
	*state = SoftmaxState{Peak: peak, Total: float32(total), Factor: float32(factor)}
}

// ScaleRows sets each row of Out to that of In[0], times the Factor of its state.
func (s *Set) ScaleRows(r *Rows, states []SoftmaxState) {
	states = states[:r.Rows]
	if s.scaleRows == nil {
		for row, state := range states {
			out := r.Out.Row(row, r.Columns)
			for i, x := range r.In[0].Row(row, r.Columns) {
				out[i] = x * state.Factor
			}
		}
		return
	}

	const factorAt = 2
	r.In[1] = kernel.Matrix{Data: kernel.As[float32](states)[factorAt:], Pitch: softmaxStateSize / 4}
	p := s.aim(r, 1, r.Columns, r.Columns)
	p.b, p.bPitch = r.In[1].Address(r.Rows, 1), softmaxStateSize
	s.scaleRows(p)
}
