// Tokendriver lets bench/tokenising.py use package tokenizer. It serves JSON-RPC on standard input and output. It is apart
// from driver so that it builds without the engine.
package main

import (
	"errors"
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"strings"

	"github.com/anylane/anylane/tokenizer"
)

func main() {
	if err := rpc.Register(new(Service)); err != nil {
		panic(err)
	}
	jsonrpc.ServeConn(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout})
}

// A Service holds one tokenizer, and the texts on which it is timed.
type Service struct {
	tokenizer *tokenizer.Tokenizer
	texts     []string
	ids       [][]int
}

// Load replaces the tokenizer.
func (s *Service) Load(file string, _ *struct{}) (err error) {
	s.tokenizer, err = tokenizer.Load(file)
	return err
}

// A Batch is some texts or pairs, and the options for all of them.
type Batch struct {
	Inputs        [][]string
	Bare, Literal bool
	Truncate      *int
}

// An Answer is an encoding and the text of its ids, or an error.
type Answer struct {
	IDs, TypeIDs []int
	Offsets      [][2]int
	Text         string
	Error        string
}

func (b Batch) options() []tokenizer.Option {
	var options []tokenizer.Option
	if b.Bare {
		options = append(options, tokenizer.Bare())
	}
	if b.Literal {
		options = append(options, tokenizer.Literal())
	}
	if b.Truncate != nil {
		options = append(options, tokenizer.Truncate(*b.Truncate))
	}
	return options
}

// Encode answers each input of a batch.
func (s *Service) Encode(batch Batch, answers *[]Answer) error {
	for _, texts := range batch.Inputs {
		answer, err := s.encode(texts, batch.options())
		if err != nil {
			answer.Error = err.Error()
		}
		*answers = append(*answers, answer)
	}
	return nil
}

func (s *Service) encode(texts []string, options []tokenizer.Option) (answer Answer, err error) {
	var encoding tokenizer.Encoding
	if len(texts) == 1 {
		encoding, err = s.tokenizer.Encode(texts[0], options...)
	} else {
		encoding, err = s.tokenizer.EncodePair(texts[0], texts[1], options...)
	}
	if err != nil {
		return answer, err
	}

	answer = Answer{IDs: encoding.IDs, TypeIDs: encoding.TypeIDs, Offsets: [][2]int{}}
	for _, span := range encoding.Offsets {
		answer.Offsets = append(answer.Offsets, [2]int{span.Start, span.End})
	}
	answer.Text, err = s.decode(encoding.IDs)
	return answer, err
}

// Decode returns the text of each list of ids.
func (s *Service) Decode(lists [][]int, texts *[]string) error {
	for _, ids := range lists {
		text, err := s.decode(ids)
		if err != nil {
			return err
		}
		*texts = append(*texts, text)
	}
	return nil
}

// decode decodes both at once and piece by piece.
func (s *Service) decode(ids []int) (string, error) {
	var pieces strings.Builder
	decoder := s.tokenizer.NewDecoder()
	for _, id := range ids {
		piece, err := decoder.Add(id)
		if err != nil {
			return "", err
		}
		if strings.ToValidUTF8(piece, "") != piece {
			return "", errors.New("a piece splits a character")
		}
		pieces.WriteString(piece)
	}
	pieces.WriteString(decoder.Flush())

	text, err := s.tokenizer.Decode(ids)
	if err == nil && text != pieces.String() {
		err = errors.New("the pieces differ from the whole text")
	}
	return text, err
}

// Keep stores the texts for EncodeKept, so that reading them is not timed.
func (s *Service) Keep(texts []string, _ *struct{}) error {
	s.texts = texts
	s.ids = make([][]int, len(texts))
	return nil
}

// EncodeKept encodes the stored texts, and stores their ids.
func (s *Service) EncodeKept(struct{}, *struct{}) error {
	for i, text := range s.texts {
		encoding, err := s.tokenizer.Encode(text)
		if err != nil {
			return err
		}
		s.ids[i] = encoding.IDs
	}
	return nil
}

// DecodeKept decodes the stored ids.
func (s *Service) DecodeKept(struct{}, *struct{}) error {
	for _, ids := range s.ids {
		if _, err := s.tokenizer.Decode(ids); err != nil {
			return err
		}
	}
	return nil
}
