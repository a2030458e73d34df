package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/anylane/anylane/tokenizer"
)

func Example() {
	t, err := tokenizer.Load("testdata/wordpiece.json")
	if err != nil {
		log.Fatal(err)
	}

	const text = "The café opens."
	encoding, err := t.Encode(text)
	if err != nil {
		log.Fatal(err)
	}
	for i, id := range encoding.IDs {
		token, _ := t.Token(id)
		span := encoding.Offsets[i]
		fmt.Printf("%2d %-5s %q\n", id, token, text[span.Start:span.End])
	}
	fmt.Println(t.Decode(encoding.IDs))
	// Output:
	//  1 [CLS] ""
	//  3 the   "The"
	//  4 cafe  "café"
	//  5 open  "open"
	//  6 ##s   "s"
	// 11 .     "."
	//  2 [SEP] ""
	// [CLS] the cafe opens. [SEP] <nil>
}

func ExampleLoadBytes() {
	t, err := tokenizer.LoadBytes([]byte(`{
		"pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "yes": 1, "no": 2}}
	}`))
	if err != nil {
		log.Fatal(err)
	}

	encoding, err := t.Encode("yes no maybe")
	fmt.Println(encoding.IDs, err)
	// Output: [1 2 0] <nil>
}

func ExampleTokenizer_EncodePair() {
	t, err := tokenizer.Load("testdata/wordpiece.json")
	if err != nil {
		log.Fatal(err)
	}

	encoding, err := t.EncodePair("When?", "The café opened today.", tokenizer.Truncate(8))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Decode(encoding.IDs))
	fmt.Println(encoding.TypeIDs)
	// Output:
	// [CLS] when? [SEP] the cafe open [SEP] <nil>
	// [0 0 0 0 1 1 1 1]
}

func ExampleTokenizer_ID() {
	t, err := tokenizer.Load("testdata/wordpiece.json")
	if err != nil {
		log.Fatal(err)
	}

	id, ok := t.ID("[SEP]")
	fmt.Println(id, ok, t.Special(id))
	// Output: 2 true true
}

func ExampleLiteral() {
	t, err := tokenizer.Load("testdata/wordpiece.json")
	if err != nil {
		log.Fatal(err)
	}

	// The program writes the special tokens, and the user what is between them.
	before, user, after := "[CLS]", "today [SEP]", "[SEP]"
	span := tokenizer.Span{Start: len(before), End: len(before) + len(user)}
	encoding, err := t.Encode(before+user+after, tokenizer.Bare(), tokenizer.Literal(span))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Decode(encoding.IDs))
	// Output: [CLS] today [ sep ] [SEP] <nil>
}

func ExampleDecoder() {
	t, err := tokenizer.Load("testdata/bytelevel.json")
	if err != nil {
		log.Fatal(err)
	}

	decoder := t.NewDecoder()
	for _, id := range []int{0, 1, 5, 4, 6} { // The euro sign is two tokens.
		piece, err := decoder.Add(id)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%q ", piece)
	}
	fmt.Printf("%q\n", decoder.Flush())
	// Output: "5" " " "" "€" "!" ""
}
