// Package pretrained reads a model's folder as Hugging Face's libraries leave it, and runs its decoder a token at a time. It is
// what packages text and speech share, and like them it uses only anylane's public API.
//
//	folder.go    configuration files, and the tokenizer
//	graphs.go    which ONNX file to load
//	inputs.go    the inputs that exporters give a transformer
//	decoder.go   a sequence of tokens and its KV cache
//	sample.go    from logits to a token
package pretrained

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/anylane/anylane/tokenizer"
)

// A Folder holds a model's files. As an fs.FS it carries the caller's choice of graphs into a constructor.
type Folder struct {
	fs.FS
	// Graphs are the ONNX files that the caller has chosen. Where there is none, or "", the default serves.
	Graphs []string
}

// Open takes a file system, which may be a Folder already. It fails unless there is a config.json, which it reads into config.
func Open(files fs.FS, config any) (Folder, error) {
	f, isFolder := files.(Folder)
	if !isFolder {
		f = Folder{FS: files}
	}
	if f.FS == nil {
		return f, errors.New("the model's file system is nil")
	}

	err := f.ReadJSON("config.json", config)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	// ONNX Runtime GenAI's builder writes none, and a model can do without. A mistyped name has no tokenizer either.
	if _, statErr := fs.Stat(f.FS, "tokenizer.json"); statErr == nil {
		return f, nil
	}
	return f, fmt.Errorf("expected a model's folder, with config.json and tokenizer.json at its top: %w", err)
}

// ReadText returns a file without its byte order mark.
func (f Folder) ReadText(name string) ([]byte, error) {
	data, err := fs.ReadFile(f.FS, name)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// stringOrNotFinite finds the numbers that Python writes though JSON has none such, and the strings in which they are mere words.
var stringOrNotFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// ReadJSON decodes a file into value.
func (f Folder) ReadJSON(name string, value any) error {
	data, err := f.ReadText(name)
	if err != nil {
		return err
	}
	data = stringOrNotFinite.ReplaceAllFunc(data, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	})
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}

// ReadOptional is ReadJSON for a file that a model need not have. Without it, value stays as it is.
func (f Folder) ReadOptional(name string, value any) error {
	if err := f.ReadJSON(name, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Tokenizer loads tokenizer.json.
func (f Folder) Tokenizer() (*tokenizer.Tokenizer, error) {
	data, err := fs.ReadFile(f.FS, "tokenizer.json")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the model has no tokenizer.json; %s: %w", f.exportRemedy(), err)
	}
	if err != nil {
		return nil, err
	}
	t, err := tokenizer.LoadBytes(data)
	if err != nil {
		return nil, fmt.Errorf("reading tokenizer.json: %w", err)
	}
	return t, nil
}

// A List is a field that may hold one value or several.
type List[T any] []T

// UnmarshalJSON takes null, a value or an array.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		*l = make(List[T], 1)
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]T)(l))
}
