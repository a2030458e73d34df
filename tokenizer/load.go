package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"
)

// Load reads a tokenizer.json.
func Load(file string) (*Tokenizer, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	t, err := read(data)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %s: %w", file, err)
	}
	return t, nil
}

// LoadBytes reads the contents of a tokenizer.json. It keeps no reference to data.
func LoadBytes(data []byte) (*Tokenizer, error) {
	t, err := read(data)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return t, nil
}

type fileConfig struct {
	Version       string               `json:"version"`
	AddedTokens   []addedToken         `json:"added_tokens"`
	Normaliser    *normaliserConfig    `json:"normalizer"`
	PreTokenizer  *preTokenizerConfig  `json:"pre_tokenizer"`
	Model         *modelConfig         `json:"model"`
	PostProcessor *postProcessorConfig `json:"post_processor"`
	Decoder       *decoderConfig       `json:"decoder"`
}

func read(data []byte) (*Tokenizer, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errors.New("found a Git LFS pointer, expected a tokenizer.json: fetch it with git lfs pull")
	}
	if !utf8.Valid(data) {
		return nil, errors.New("not a tokenizer.json: it is not UTF-8 text")
	}

	// Unmarshal goes on after a field of the wrong type. If that is a field of an unknown component, it is the
	// component that the error should name.
	var file fileConfig
	jsonErr := json.Unmarshal(data, &file)
	t, err := file.build()
	if jsonErr != nil && !errors.Is(err, errUnknownType) {
		return nil, fmt.Errorf("not a valid tokenizer.json: %w", jsonErr)
	}
	return t, err
}

func (file *fileConfig) build() (*Tokenizer, error) {
	if file.Model == nil {
		return nil, errors.New(`not a tokenizer.json: it has no "model"`)
	}
	if file.Version != "" && file.Version != "1.0" {
		return nil, fmt.Errorf(`found version %q, expected "1.0"`, file.Version)
	}

	var err error
	t := new(Tokenizer)
	if t.normalisers, err = file.Normaliser.build(); err != nil {
		return nil, fmt.Errorf("normalizer: %w", err)
	}
	if t.preTokenizers, err = file.PreTokenizer.build(); err != nil {
		return nil, fmt.Errorf("pre_tokenizer: %w", err)
	}
	if t.postProcessor, err = file.PostProcessor.build(); err != nil {
		return nil, fmt.Errorf("post_processor: %w", err)
	}
	if t.decoders, err = file.Decoder.build(); err != nil {
		return nil, fmt.Errorf("decoder: %w", err)
	}
	if t.model, err = file.Model.build(&t.vocabulary); err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	if err := t.addTokens(file.AddedTokens); err != nil {
		return nil, fmt.Errorf("added_tokens: %w", err)
	}
	return t, nil
}

// buildSequence builds each member of a Sequence, and joins the results.
func buildSequence[Config, Step any](members []Config, build func(Config) ([]Step, error)) ([]Step, error) {
	var all []Step
	for _, member := range members {
		steps, err := build(member)
		if err != nil {
			return nil, err
		}
		all = append(all, steps...)
	}
	return all, nil
}

var errUnknownType = errors.New("unknown type")

func unknownType(name string) error {
	if name == "" {
		return errors.New(`it has no "type"`)
	}
	return fmt.Errorf("%w %q", errUnknownType, name)
}

// valueOr returns an optional field of the file, or its default.
func valueOr[T any](field *T, otherwise T) T {
	if field == nil {
		return otherwise
	}
	return *field
}

// oneCharacter reads a field that must hold a single character.
func oneCharacter(field, value string) (rune, error) {
	r, size := utf8.DecodeRuneInString(value)
	if value == "" || size != len(value) {
		return 0, fmt.Errorf("%s is %q, expected one character", field, value)
	}
	return r, nil
}
