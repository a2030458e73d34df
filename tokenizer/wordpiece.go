package tokenizer

import "unicode/utf8"

// wordPiece takes the longest token at each position, as in BERT (Devlin et al., 2019). A word with any part that it
// cannot match is unknown as a whole.
type wordPiece struct {
	trie          trie
	continuation  int32 // the node after the subword prefix, or noNode
	maxCharacters int
	unknown       unknownToken
}

func newWordPiece(c *modelConfig, v *vocabulary) (model, error) {
	if err := v.read(c.Vocab); err != nil {
		return nil, err
	}

	m := &wordPiece{
		trie:          newTrie(v.ids),
		continuation:  trieRoot,
		maxCharacters: valueOr(c.MaxWordSize, 100),
		unknown:       c.unknown(v),
	}
	for _, b := range []byte(valueOr(c.Prefix, "##")) {
		if m.continuation != noNode {
			m.continuation = m.trie.child(m.continuation, b)
		}
	}
	return m, nil
}

func (m *wordPiece) tokenize(w *word) error {
	if len(w.text) > m.maxCharacters && utf8.RuneCount(w.text) > m.maxCharacters {
		return m.unknown.replace(w)
	}

	from := int32(trieRoot)
	for at := 0; at < len(w.text); {
		id, size := m.trie.longest(from, w.text[at:], w.special)
		if size == 0 {
			return m.unknown.replace(w)
		}
		w.emit(id, at, at+size)
		at += size
		from = m.continuation
	}
	return nil
}
