// Package tokenizer turns text into token ids and back, as a Hugging Face tokenizer.json describes. Its ids, offsets
// and decoded text are those of Python's tokenizers library.
//
//	t, err := tokenizer.Load("tokenizer.json")
//	encoding, err := t.Encode("Hello, world!")
//	text, err := t.Decode(encoding.IDs)
//
// It reads WordPiece, BPE, Unigram and WordLevel models. A component that it does not know is an error at load.
//
// The padding and truncation settings in the file are ignored: [Truncate] cuts a text, and nothing pads one. Text from
// a user may spell a special token, and [Literal] keeps it text. A [Decoder] decodes ids as they are generated.
package tokenizer

// The files, in the order in which a text meets them:
//
//	tokenizer.go     the Tokenizer and its look-ups
//	load.go          reads the file
//	options.go       the options of Encode
//	encode.go        runs a text through the pipeline
//	segment.go       text that knows where each of its bytes came from
//	added.go         finds added tokens
//	normaliser.go    the normalisers
//	normalform.go    NFC, NFD, NFKC and NFKD
//	precompiled.go   SentencePiece's character map
//	pretokenizer.go  the pre-tokenisers
//	pattern.go       finds strings, characters and regular expressions
//	oniguruma.go     translates the file's dialect of regular expressions
//	scanner.go       the common split patterns, without a regular expression
//	unicode.go       character classes, in the Unicode versions that Python's library has
//	bytelevel.go     GPT-2's alphabet of 256 characters
//	model.go         what the models share; WordLevel
//	vocabulary.go    tokens and their ids
//	trie.go          prefix search
//	wordpiece.go, bpe.go, unigram.go
//	template.go      the post-processors, and truncation
//	decode.go        the Decoder
//	decoders.go      the file's decoders, as stages of a stream
