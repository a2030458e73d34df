package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

// An Option changes how Embed, Rerank and Classify take their texts. A nil Option changes nothing.
type Option func(*settings)

type settings struct{ truncate bool }

// Truncate cuts the end from a text that is too long for the model. Of a query and a text, it shortens the longer first.
func Truncate() Option { return func(s *settings) { s.truncate = true } }

// An encoder is a model that reads each text whole, in one run. It is what the tasks other than generation share.
type encoder struct {
	folder    pretrained.Folder
	config    pretrained.Config
	tokenizer *tokenizer.Tokenizer
	model     *anylane.Model
	graph     string
	output    anylane.Port
	maxTokens int
	// These sizes are -1 unless the graph fixes them.
	fixedRows, fixedLength int
	hasMask                bool
}

// positionsAfterPadding are the architectures that number their positions from the padding token's id plus one, as fairseq did.
var positionsAfterPadding = []string{"roberta", "xlm-roberta", "camembert", "mpnet", "longformer"}

// openEncoder reads all but the graph, so that a mistake shows before the large download.
func openEncoder(files fs.FS) (*encoder, error) {
	e := &encoder{}
	var err error
	e.folder, err = pretrained.Open(files, &e.config)
	if err != nil {
		return nil, err
	}
	e.tokenizer, err = e.folder.Tokenizer()
	if err != nil {
		return nil, err
	}

	var stated struct {
		MaxLength float64 `json:"model_max_length"` // 1e30 stands for none
	}
	err = e.folder.ReadOptional("tokenizer_config.json", &stated)
	e.maxTokens = cmp.Or(max(e.config.MaxPositions, e.config.Positions, 0), math.MaxInt32) - e.firstPosition()
	if stated.MaxLength >= 1 {
		e.maxTokens = int(min(float64(e.maxTokens), stated.MaxLength))
	}
	return e, err
}

func (e *encoder) firstPosition() int {
	if slices.Contains(positionsAfterPadding, e.config.ModelType) {
		return e.config.PadID + 1
	}
	return 0
}

// load loads the graph, and picks the first of some outputs that it has, or else its first.
func (e *encoder) load(options []anylane.Option, outputs ...string) (err error) {
	e.graph, err = e.folder.FindOnlyGraph("model.onnx")
	if err != nil {
		return err
	}
	e.model, err = e.folder.Load(e.graph, options...)
	if err != nil {
		return err
	}

	ids, ok := pretrained.FindPort(e.model.Inputs(), pretrained.InputIDs)
	if !ok || len(ids.Shape) != 2 || len(e.model.Outputs()) == 0 {
		return e.refuse("has no input input_ids of shape [batch, tokens], or no output, and so is no model of text")
	}
	e.fixedRows, e.fixedLength = ids.Shape[0], ids.Shape[1]
	_, e.hasMask = pretrained.FindPort(e.model.Inputs(), pretrained.AttentionMask)
	if e.fixedLength >= 0 {
		e.maxTokens = min(e.maxTokens, e.fixedLength)
	}
	if e.fixedLength >= 0 && !e.hasMask {
		return e.refuse("takes a fixed number of tokens and no attention_mask, so that padding would change its results")
	}
	if _, err := e.inputs([]tokenizer.Encoding{{}}, 1); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", e.graph, err), e.model.Close())
	}

	e.output = e.model.Outputs()[0]
	for _, name := range slices.Backward(outputs) {
		if port, ok := pretrained.FindPort(e.model.Outputs(), name); ok {
			e.output = port
		}
	}
	return nil
}

// refuse closes the model, and says what is wrong with its graph.
func (e *encoder) refuse(format string, values ...any) error {
	return errors.Join(fmt.Errorf("%s %s", e.graph, fmt.Sprintf(format, values...)), e.model.Close())
}

// An encodeFunc is Encode or EncodePair with its texts, of which it is given the last.
type encodeFunc func(text string, options ...tokenizer.Option) (tokenizer.Encoding, error)

// tokenize encodes every text before anything runs.
func (e *encoder) tokenize(ctx context.Context, texts []string, encode encodeFunc, options []Option) ([]tokenizer.Encoding, error) {
	if ctx == nil {
		return nil, errors.New("the context is nil")
	}
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	how := []tokenizer.Option{tokenizer.Literal()}
	if s.truncate {
		how = append(how, tokenizer.Truncate(e.maxTokens))
	}

	encodings := make([]tokenizer.Encoding, len(texts))
	for i, text := range texts {
		encoding, err := encode(text, how...)
		switch n := len(encoding.IDs); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			return nil, fmt.Errorf("text %d of %d: %w", i+1, len(texts), err)
		case n > e.maxTokens:
			return nil, fmt.Errorf("text %d of %d is %w: it has %d tokens, and the most is %d; split it, or ask to truncate it",
				i+1, len(texts), ErrTooLong, n, e.maxTokens)
		case n == 0:
			return nil, fmt.Errorf("text %d of %d has no tokens", i+1, len(texts))
		}
		encodings[i] = tokenizer.Encoding{IDs: encoding.IDs, TypeIDs: encoding.TypeIDs}
	}
	return encodings, nil
}
