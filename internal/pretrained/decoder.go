package pretrained

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// More inputs of decoders.
const (
	EncoderStates  = "encoder_hidden_states"
	cachePosition  = "cache_position"
	useCacheBranch = "use_cache_branch"
	logitsToKeep   = "num_logits_to_keep"
)

// A Decoder is a graph that gives the logits of the next token. Many goroutines may use it, each with a Sequence of its own.
type Decoder struct {
	*anylane.Model
	inputs []anylane.Port    // those that are not carried
	carry  map[string]string // empty for a graph without a KV cache
	empty  anylane.Tensors   // the carried inputs before the first token
}

// LoadDecoder loads a decoder. One with cross-attention is given the encoder's states by Sequence.Attend.
func (f Folder) LoadDecoder(name string, config Config, options []anylane.Option) (*Decoder, error) {
	model, err := f.Load(name, append(slices.Clip(options), anylane.LastPosition(Logits))...)
	if err != nil {
		return nil, err
	}
	d := &Decoder{Model: model, carry: map[string]string{}, empty: anylane.Tensors{}}
	if err := d.sortInputs(config); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), model.Close())
	}
	return d, nil
}

func (d *Decoder) sortInputs(config Config) (err error) {
	known := []string{InputIDs, AttentionMask, PositionIDs, TokenTypeIDs, EncoderStates, cachePosition, useCacheBranch, logitsToKeep}
	for _, port := range d.Inputs() {
		if slices.Contains(known, port.Name) {
			d.inputs = append(d.inputs, port)
			continue
		}
		present, ok := FindPort(d.Outputs(), PresentOf(port.Name))
		if !ok {
			return UnknownInput(port)
		}
		d.carry[present.Name] = port.Name
		d.empty[port.Name], err = config.EmptyPast(port, 1)
		if err != nil {
			return err
		}
	}
	return nil
}

// A Sequence is the tokens that a decoder has seen, with their KV cache. It is for one goroutine at a time.
type Sequence struct {
	decoder *Decoder
	stream  *anylane.Stream
	tokens  []int
	states  *tensor.Tensor // the encoder's
	out     anylane.Tensors
	ones    *tensor.Tensor // a mask that is longer than the tokens
}

// NewSequence returns an empty sequence.
func (d *Decoder) NewSequence() (*Sequence, error) {
	stream, err := d.NewStream(d.carry)
	return &Sequence{decoder: d, stream: stream, out: anylane.Tensors{}}, err
}

// Close releases the KV cache.
func (s *Sequence) Close() error { return s.stream.Close() }

// Attend empties the sequence, and gives it an encoder's states.
func (s *Sequence) Attend(states *tensor.Tensor) error {
	s.tokens, s.states = nil, states
	return s.stream.Reset()
}

// Logits returns the scores of what may follow some tokens, of which there is at least one. It computes only the tokens after those
// that the sequence has in common with them. The caller may change the result, which lasts until the next call.
func (s *Sequence) Logits(ctx context.Context, tokens []int) ([]float32, error) {
	if err := s.keepCommonStart(tokens[:len(tokens)-1]); err != nil {
		return nil, err
	}

	in := anylane.Tensors{}
	if len(s.tokens) == 0 {
		maps.Copy(in, s.decoder.empty)
	}
	for _, port := range s.decoder.inputs {
		in[port.Name] = s.input(port, tokens)
	}
	if err := s.stream.RunInto(ctx, in, s.out); err != nil {
		return nil, err
	}

	if len(s.decoder.carry) > 0 {
		s.tokens = append(s.tokens, tokens[len(s.tokens):]...)
	}
	return Float32s(s.out[Logits])
}

// keepCommonStart starts afresh where the stream cannot be rewound, as with a recurrent state.
func (s *Sequence) keepCommonStart(tokens []int) error {
	common := 0
	for common < min(len(tokens), len(s.tokens)) && tokens[common] == s.tokens[common] {
		common++
	}
	if common == len(s.tokens) {
		return nil
	}
	if common > 0 && s.stream.Rewind(common) == nil {
		s.tokens = s.tokens[:common]
		return nil
	}
	return s.Attend(s.states)
}

func (s *Sequence) input(port anylane.Port, tokens []int) *tensor.Tensor {
	past, added := len(s.tokens), len(tokens)-len(s.tokens)
	switch port.Name {
	case InputIDs:
		return Integers(port, tokens[past:], 1, added)
	case TokenTypeIDs:
		return tensor.New(port.Type, 1, added)
	case PositionIDs:
		return Integers(port, Count(past, added), 1, added)
	case cachePosition:
		return Integers(port, Count(past, added), added)
	case AttentionMask:
		if s.ones == nil || s.ones.Len() < len(tokens) {
			s.ones = Integers(port, slices.Repeat([]int{1}, 2*len(tokens)), 2*len(tokens))
		}
		return tensor.OfBytes(s.ones.Type(), s.ones.Bytes()[:len(tokens)*s.ones.Type().Bits()/8], 1, len(tokens))
	case useCacheBranch:
		return Integers(port, []int{past}, 1)
	case logitsToKeep:
		return Integers(port, []int{1})
	default:
		return s.states
	}
}

// Count returns n numbers from first up.
func Count(first, n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = first + i
	}
	return numbers
}
