package tokenizer

import (
	"strings"
	"testing"
)

func TestNormalisers(t *testing.T) {
	const bert = `"BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true`
	marks := strings.Repeat("\u0316", 40)
	for _, c := range []struct{ kind, text, want string }{
		{`"NFC"`, "a" + marks + "\u0301", "á" + marks}, // with no U+034F
		{`"NFC"`, "o\u0302\u0323 \u212B \u0958", "ộ Å \u0915\u093C"},
		{`"NFC"`, "a\u0305\u0301", "a\u0305\u0301"}, // blocked
		{`"NFC"`, "\u1112\u1161\u11AB\u11AB", "한\u11AB"},
		{`"NFC"`, "\U00011099\U000110BA", "\U0001109A"},
		{`"NFD"`, "한가ệ", "\u1112\u1161\u11AB\u1100\u1161e\u0323\u0302"},
		{`"NFKC"`, "ﬁｶﾞ", "fiガ"},
		{`"NFKD"`, "\u32FF\u337B", "\u32FF平成"}, // The first is newer than Unicode 9.
		{`"Lowercase"`, "İΟΣ\uA7CB", "i\u0307οσ\u0264"},
		{`"StripAccents"`, "e\u0301\u093E\u1ABF", "e\u1ABF"},
		{`"Nmt"`, "\x00\x01\t\u200B\x7F", "\x00  "},
		{bert, "É\u200B\u00A0中\u0890\uFFFD", "e  中 \u0890"},
	} {
		e := encoder{t: mustLoad(t, withComponent("normalizer", `{"type": `+c.kind+`}`))}
		if got := string(e.normalise(e.load(c.text)).text); got != c.want {
			t.Errorf("%s of %+q: got %+q, want %+q", c.kind, c.text, got, c.want)
		}
	}
}

// A mark of Unicode 17 joins the cluster, which is then replaced by its first character's rule.
func TestPrecompiledClusters(t *testing.T) {
	e := encoder{t: loadStyle(t, "t5")}
	if got := string(e.normalise(e.load("²\u1AD0 ²\u0301\u0301\r\n")).text); got != "2 2\u0301\u0301 " {
		t.Errorf("got %+q", got)
	}
}
