package tokenizer

import (
	"encoding/json"
	"fmt"
)

type vocabulary struct {
	ids    map[string]int
	tokens []string // by id; empty for an id that the file skips
	size   int      // the number of entries in the file, where the added tokens' ids begin
}

// maxSkippedIDs bounds the memory that a small file with one large id can claim.
const maxSkippedIDs = 1 << 20

// read reads an object of tokens and their ids.
func (v *vocabulary) read(data json.RawMessage) error {
	if err := json.Unmarshal(data, &v.ids); err != nil {
		return fmt.Errorf("vocab: %w", err)
	}
	v.size = len(v.ids)

	count := 0
	for token, id := range v.ids {
		if id < 0 || id >= v.size+maxSkippedIDs {
			return fmt.Errorf("vocab: %q has the id %d, in a vocabulary of %d tokens", token, id, v.size)
		}
		count = max(count, id+1)
	}

	v.tokens = make([]string, count)
	for token, id := range v.ids {
		// Of two tokens with one id, the same must win whatever the map's order.
		v.tokens[id] = max(v.tokens[id], token)
	}
	return nil
}

func (v *vocabulary) token(id int) (string, bool) {
	if id < 0 || id >= len(v.tokens) {
		return "", false
	}
	if v.tokens[id] != "" {
		return v.tokens[id], true
	}
	emptyID, ok := v.ids[""]
	return "", ok && emptyID == id
}

// id returns noID for a token that the vocabulary lacks.
func (v *vocabulary) id(token []byte) int {
	if id, ok := v.ids[string(token)]; ok {
		return id
	}
	return noID
}

// byteTokens holds the ids of <0x00> to <0xFF>, or noID. A nil one stands for a model without byte fallback.
type byteTokens []int

func (v *vocabulary) byteTokens() byteTokens {
	ids := make(byteTokens, 256)
	for b := range ids {
		ids[b] = v.id(fmt.Appendf(nil, "<0x%02X>", b))
	}
	return ids
}

// cover reports whether every byte of a text has a token.
func (ids byteTokens) cover(text []byte) bool {
	for _, b := range text {
		if ids == nil || ids[b] == noID {
			return false
		}
	}
	return true
}

// An idSet says for each id whether it is a member.
type idSet []bool

func (s idSet) has(id int) bool {
	return uint(id) < uint(len(s)) && s[id]
}
