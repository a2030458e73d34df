package tinymodels

import (
	"slices"
	"testing/fstest"

	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

// The ids below 256 are bytes. These follow, of which a language model has the first two.
const (
	End = 256 + iota
	Start
	English
	German
	Translate
	Transcribe
	NoSpeech
	NoTimestamps
	// Tick is the timestamp 0, and Tick+n that of n times 20 ms.
	Tick
	vocabularySize = Tick + 51
)

// A State is what picks a row of a decoder's table, modulo the number of rows.
type State string

// The states.
const (
	Length   State = "length"   // the number of tokens so far
	Checksum State = "checksum" // the sum of each token's id times its position, which is read from the KV cache
	Fed      State = "fed"      // the number of tokens in this run
)

// A Row has the logits of some tokens. All others have -100.
type Row map[int]float32

// Rows returns one row for each token, in which it is certain.
func Rows[Token byte | rune | int](tokens ...Token) (rows []Row) {
	for _, token := range tokens {
		rows = append(rows, Row{int(token): 10})
	}
	return rows
}

// decoder keeps its history in the cache of a name, such as "0.key".
func decoder(state State, rows []Row, cache string, more ...[]byte) *fstest.MapFile {
	past, present := "past_key_values."+cache, "present."+cache
	table := slices.Repeat([]float32{-100}, len(rows)*vocabularySize)
	for i, row := range rows {
		for token, logit := range row {
			table[i*vocabularySize+token] = logit
		}
	}
	return file(
		tinyonnx.Input("input_ids", tinyonnx.Int64, 1, "tokens"), tinyonnx.Input("position_ids", tinyonnx.Int64, 1, "tokens"),
		tinyonnx.Input("attention_mask", tinyonnx.Int64, 1, "all"), slices.Concat(more...),
		tinyonnx.Input(past, tinyonnx.Float, 1, 1, "past", 1),
		tinyonnx.Weights("table", tinyonnx.Float, tensor.Of(table, len(table)).Bytes(), len(rows), vocabularySize),
		integers("one", 1), integers("outer", 1, 3), integers("square", 1, 1), integers("rows", int64(len(rows))),

		node("products", "Mul", of("input_ids", "position_ids")), toFloat("floats", "products"),
		node("keys", "Unsqueeze", of("floats", "outer")), node(present, "Concat", of(past, "keys"), "axis", 2),
		tinyonnx.Field(12, tinyonnx.Field(1, present)),
		node("sum", "ReduceSum", of(present)), node("whole", "Cast", of("sum"), "to", tinyonnx.Int64),
		node(string(Checksum), "Reshape", of("whole", "square")), node(string(Length), "ReduceSum", of("attention_mask", "one")),
		node("zeros", "Sub", of("input_ids", "input_ids")), node("ones", "Add", of("zeros", "one")),
		node(string(Fed), "ReduceSum", of("ones", "one")),

		node("row", "Mod", of(string(state), "rows")), node("each", "Add", of("zeros", "row")),
		tinyonnx.Output("logits", "Gather", "table", "each"))
}

// byteTokenizer has GPT-2's alphabet and no merges.
func byteTokenizer(special ...string) *fstest.MapFile {
	vocabulary, spare := Object{}, rune(256)
	for b := range rune(256) {
		spelling := b
		if b <= ' ' || b > '~' && b <= 0xa0 || b == 0xad {
			spelling = spare
			spare++
		}
		vocabulary[string(spelling)] = b
	}
	byteLevel := Object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false}
	return JSON(Object{
		"added_tokens": specialTokens(End, special...), "pre_tokenizer": byteLevel, "decoder": byteLevel,
		"model": Object{"type": "BPE", "vocab": vocabulary, "merges": []string{}},
	})
}

// LanguageModel returns a model with a context of 64 tokens. Its template writes a message as Start, the role's first letter, the
// content and End, and asks for a reply with Start and "a".
func LanguageModel(state State, rows []Row) fstest.MapFS {
	return fstest.MapFS{
		"config.json":           JSON(Object{"max_position_embeddings": 64, "bos_token_id": Start, "eos_token_id": End}),
		"tokenizer.json":        byteTokenizer("</s>", "<s>"),
		"tokenizer_config.json": JSON(Object{"bos_token": "<s>", "eos_token": Object{"content": "</s>"}, "pad_token": nil}),
		"chat_template.jinja": {Data: []byte("{% for m in messages %}\n{{ bos_token + m.role[0] + m.content | trim + eos_token }}" +
			"{% endfor %}\n{% if add_generation_prompt %}\n{{ bos_token }}a{% endif %}\n")},
		"model.onnx": decoder(state, rows, "0.key"),
	}
}

// Whisper returns a model that hears one second at a time, and writes at most 16 tokens. Whatever it hears, the first row follows
// the start token, and the third follows the task.
func Whisper(rows []Row) fstest.MapFS {
	return fstest.MapFS{
		"config.json": JSON(Object{
			"model_type": "whisper", "is_encoder_decoder": true, "max_target_positions": 16, "decoder_layers": 1,
		}),
		"preprocessor_config.json": JSON(Object{"chunk_length": 1, "feature_size": 8}),
		"generation_config.json":   JSON(Object{"is_multilingual": true, "suppress_tokens": []int{'#'}, "max_initial_timestamp_index": 10}),
		"tokenizer.json": byteTokenizer("<|endoftext|>", "<|startoftranscript|>", "<|en|>", "<|de|>", "<|translate|>", "<|transcribe|>",
			"<|nospeech|>", "<|notimestamps|>"),
		"encoder_model.onnx": file(tinyonnx.Input("input_features", tinyonnx.Float, 1, 8, 100),
			tinyonnx.Output("last_hidden_state", "Neg", "input_features")),
		"decoder_model_merged.onnx": decoder(Length, slices.Concat([]Row{nil}, rows), "0.decoder.key",
			tinyonnx.Input("encoder_hidden_states", tinyonnx.Float, 1, 8, 100),
			tinyonnx.Output("present.0.decoder.value", "Neg", "encoder_hidden_states"),
			tinyonnx.Output("present.0.encoder.key", "Abs", "encoder_hidden_states"),
			tinyonnx.Output("present.0.encoder.value", "Relu", "encoder_hidden_states")),
	}
}
