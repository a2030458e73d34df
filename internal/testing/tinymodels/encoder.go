package tinymodels

import (
	"slices"
	"testing/fstest"

	"github.com/anylane/anylane/internal/testing/tinyonnx"
)

// Words are the vocabulary of an encoder, by id.
var Words = []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "b", "c", "[", "]", "SEP"}

// Embedder returns a model of at most 12 tokens whose graph has two sizes, each a number or a name. A token's vector is its id, its
// type and the number of tokens that are not masked.
func Embedder(batch, length any) fstest.MapFS {
	return encoder(batch, length,
		node("zeros", "Sub", of("ids", "ids")), node("counts", "Add", of("zeros", "count")),
		node("id", "Unsqueeze", of("ids", "two")), node("type", "Unsqueeze", of("types", "two")),
		node("length", "Unsqueeze", of("counts", "two")), node("states", "Concat", of("id", "type", "length"), "axis", 2),
		tinyonnx.Output("last_hidden_state", "Identity", "states"))
}

// Classifier returns a model whose two logits are the number of tokens, and the sum of the ids of a pair's second text.
func Classifier() fstest.MapFS {
	return encoder("batch", "tokens",
		node("second", "Mul", of("ids", "types")), node("sum", "ReduceSum", of("second", "one")),
		node("both", "Concat", of("count", "sum"), "axis", 1), tinyonnx.Output("logits", "Identity", "both"))
}

func encoder(batch, length any, head ...[]byte) fstest.MapFS {
	vocabulary := Object{}
	for id, word := range Words {
		vocabulary[word] = id
	}
	return fstest.MapFS{
		"config.json": JSON(Object{"model_type": "bert", "max_position_embeddings": 12, "id2label": Object{"0": "short"}}),
		"tokenizer.json": JSON(Object{
			"added_tokens":   specialTokens(0, Words[:4]...),
			"pre_tokenizer":  Object{"type": "BertPreTokenizer"},
			"post_processor": Object{"type": "BertProcessing", "cls": []any{"[CLS]", 2}, "sep": []any{"[SEP]", 3}},
			"model": Object{
				"type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]",
				"continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
			},
		}),
		"onnx/model.onnx": file(
			tinyonnx.Input("input_ids", tinyonnx.Int64, batch, length), tinyonnx.Input("attention_mask", tinyonnx.Int64, batch, length),
			tinyonnx.Input("token_type_ids", tinyonnx.Int64, batch, length), integers("one", 1), integers("two", 2),
			toFloat("ids", "input_ids"), toFloat("types", "token_type_ids"), toFloat("mask", "attention_mask"),
			node("count", "ReduceSum", of("mask", "one")), slices.Concat(head...)),
	}
}
