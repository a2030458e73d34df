// Package text embeds, reranks, classifies and generates text, with a model as the Hugging Face hub has it: an ONNX file,
// tokenizer.json and the configuration files beside them.
//
//	files, err := hub.Open(ctx, "Xenova/all-MiniLM-L6-v2") // or os.DirFS, or an embed.FS
//	embedder, err := text.NewEmbedder(files)
//	vectors, err := embedder.Embed(ctx, sentences)
//
// An [Embedder], a [Reranker], a [Classifier] and a [Generator] are safe for many goroutines. Their constructors take the options
// of package anylane, such as On and Threads. The graph is onnx/model.onnx, or model.onnx, or the only ONNX file; [Using] chooses
// another.
//
// A text that spells a special token, such as "[SEP]" or "<|im_end|>", stays text. One that is too long for the model is an error,
// unless the caller asks to [Truncate] it.
package text

import (
	"errors"
	"io/fs"

	"github.com/anylane/anylane/internal/pretrained"
)

// ErrTooLong matches the error for a text or a conversation that has more tokens than the model takes.
var ErrTooLong = errors.New("too long for the model")

// Using returns a model's files with another ONNX file for its graph, such as "onnx/model_quantized.onnx".
func Using(files fs.FS, graph string) fs.FS {
	return pretrained.Folder{FS: files, Graphs: []string{graph}}
}
