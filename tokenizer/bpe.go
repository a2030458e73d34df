package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// bpe is byte-pair encoding (Sennrich et al., 2016). It starts from characters, and merges the adjacent pair of lowest
// rank until none is left. A heap of candidates makes that O(n log n) in the length of the word.
type bpe struct {
	vocabulary     *vocabulary
	merges         map[uint64]merge // by pairKey
	characters     [alphabetEnd]int // the ids of the first characters, which include the byte-level alphabet
	prefix, suffix string           // of a symbol that does not begin the word, and of the one that ends it
	unknown        *unknownToken    // nil if unknown characters are dropped
	fuseUnknown    bool
	byteTokens     byteTokens
	ignoreMerges   bool // a word that is in the vocabulary is one token
}

type merge struct{ rank, id int32 }

func pairKey(left, right int32) uint64 {
	return uint64(uint32(left))<<32 | uint64(uint32(right))
}

func newBPE(c *modelConfig, v *vocabulary) (model, error) {
	if c.Dropout != 0 {
		return nil, fmt.Errorf("BPE dropout (%g) is not supported: it makes tokens random, so set it to null", c.Dropout)
	}
	if err := v.read(c.Vocab); err != nil {
		return nil, err
	}

	m := &bpe{
		vocabulary:   v,
		prefix:       valueOr(c.Prefix, ""),
		suffix:       c.Suffix,
		fuseUnknown:  c.FuseUnknown,
		ignoreMerges: c.IgnoreMerges,
	}
	if c.UnknownToken != nil {
		m.unknown = new(c.unknown(v))
	}
	if c.ByteFallback {
		m.byteTokens = v.byteTokens()
	}
	for r := range m.characters {
		m.characters[r] = v.id(utf8.AppendRune(nil, rune(r)))
	}

	pairs, err := readMerges(c.Merges)
	if err != nil {
		return nil, fmt.Errorf("merges: %w", err)
	}
	m.merges = make(map[uint64]merge, len(pairs))
	for rank, pair := range pairs {
		if err := m.addMerge(rank, pair); err != nil {
			return nil, fmt.Errorf("merge %d, %q: %w", rank, pair, err)
		}
	}
	return m, nil
}

// readMerges reads a list of pairs, or the older list of strings with a space in each.
func readMerges(data json.RawMessage) ([][]string, error) {
	if len(data) == 0 {
		return nil, errors.New("the field is missing")
	}
	var pairs [][]string
	if bytes.HasPrefix(bytes.TrimSpace(data[1:]), []byte("[")) {
		err := json.Unmarshal(data, &pairs)
		return pairs, err
	}

	var lines []string
	if err := json.Unmarshal(data, &lines); err != nil {
		return nil, err
	}
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			pairs = append(pairs, strings.Split(line, " "))
		}
	}
	return pairs, nil
}

func (m *bpe) addMerge(rank int, pair []string) error {
	if len(pair) != 2 {
		return errors.New("expected two tokens")
	}
	if len(pair[1]) < len(m.prefix) {
		return fmt.Errorf("expected the second token to begin with %q", m.prefix)
	}

	var ids [3]int32
	for i, token := range [...]string{pair[0], pair[1], pair[0] + pair[1][len(m.prefix):]} {
		id, ok := m.vocabulary.ids[token]
		if !ok {
			return fmt.Errorf("%q is not in the vocabulary", token)
		}
		ids[i] = int32(id)
	}
	m.merges[pairKey(ids[0], ids[1])] = merge{int32(rank), ids[2]}
	return nil
}

// A symbol is a node of a doubly linked list in word.symbols.
type symbol struct {
	id         int32
	size       int32 // in bytes of the word; 0 once merged into the symbol before
	prev, next int32 // or noNode
	merge      merge // with the next symbol; its id is noID if there is none
}

func (m *bpe) tokenize(w *word) error {
	if m.ignoreMerges {
		if id := w.find(m.vocabulary, w.text); id != noID {
			w.emit(id, 0, len(w.text))
			return nil
		}
	}
	if err := m.split(w); err != nil {
		return err
	}
	m.mergeAll(w)

	at := 0
	for _, s := range w.symbols {
		if s.size > 0 {
			w.emit(int(s.id), at, at+int(s.size))
			at += int(s.size)
		}
	}
	return nil
}

// split makes a symbol of each character.
func (m *bpe) split(w *word) error {
	w.symbols = slices.Grow(w.symbols[:0], len(w.text))
	unknownSize := 0 // of an unknown token that is not written yet, since the next character may join it
	endUnknown := func() {
		if unknownSize > 0 {
			w.addSymbol(m.unknown.id, unknownSize)
			unknownSize = 0
		}
	}

	for at := 0; at < len(w.text); {
		spelling, id, size := m.character(w, at)
		at += size
		switch {
		case id != noID && !w.special.has(id):
			endUnknown()
			w.addSymbol(id, size)
		case m.byteTokens.cover(spelling):
			// As in Python, these go before a pending unknown token.
			for _, b := range spelling {
				w.addSymbol(m.byteTokens[b], 1)
			}
		case m.unknown != nil:
			if err := m.unknown.check(); err != nil {
				return err
			}
			if !m.fuseUnknown {
				endUnknown()
			}
			unknownSize += size
		case id != noID:
			return fmt.Errorf("the vocabulary can spell %q only as a special token", spelling)
		}
	}
	endUnknown()
	return nil
}

// character looks up the character at a position, with the prefix and suffix that it has there.
func (m *bpe) character(w *word, at int) (spelling []byte, id, size int) {
	r, size := utf8.DecodeRune(w.text[at:])
	spelling = w.text[at : at+size]
	if r < alphabetEnd && m.prefix == "" && m.suffix == "" {
		return spelling, m.characters[r], size
	}

	w.key = w.key[:0]
	if at > 0 {
		w.key = append(w.key, m.prefix...)
	}
	w.key = append(w.key, spelling...)
	if at+size == len(w.text) {
		w.key = append(w.key, m.suffix...)
	}
	return w.key, m.vocabulary.id(w.key), size
}

func (w *word) addSymbol(id, size int) {
	last := int32(len(w.symbols) - 1)
	if last >= 0 {
		w.symbols[last].next = last + 1
	}
	w.symbols = append(w.symbols, symbol{id: int32(id), size: int32(size), prev: last, next: noNode})
}

func (m *bpe) mergeAll(w *word) {
	w.queue = w.queue[:0]
	for at := range w.symbols {
		m.propose(w, int32(at))
	}

	for len(w.queue) > 0 {
		rank, at := w.queue.pop()
		left := &w.symbols[at]
		if left.size == 0 || left.merge.id == noID || left.merge.rank != rank {
			continue // One of the pair has changed since it was queued.
		}

		right := &w.symbols[left.next]
		left.id = left.merge.id
		left.size += right.size
		left.next = right.next
		right.size = 0
		if left.next != noNode {
			w.symbols[left.next].prev = at
		}

		m.propose(w, at)
		if left.prev != noNode {
			m.propose(w, left.prev)
		}
	}
}

// propose queues the merge of a symbol with the next, if there is one.
func (m *bpe) propose(w *word, at int32) {
	left := &w.symbols[at]
	left.merge.id = noID
	if left.next == noNode {
		return
	}
	found, ok := m.merges[pairKey(left.id, w.symbols[left.next].id)]
	if ok && !w.special.has(int(found.id)) {
		left.merge = found
		w.queue.push(found.rank, at)
	}
}

// A mergeQueue is a binary min-heap by rank, then position. Package container/heap would allocate for each entry.
type mergeQueue []uint64

func (q *mergeQueue) push(rank, at int32) {
	entry := pairKey(rank, at)
	heap := append(*q, entry)
	i := len(heap) - 1
	for i > 0 && heap[(i-1)/2] > entry {
		heap[i] = heap[(i-1)/2]
		i = (i - 1) / 2
	}
	heap[i] = entry
	*q = heap
}

func (q *mergeQueue) pop() (rank, at int32) {
	heap := *q
	size := len(heap) - 1
	least, entry := heap[0], heap[size]

	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && heap[child+1] < heap[child] {
			child++
		}
		if entry <= heap[child] {
			break
		}
		heap[i] = heap[child]
		i = child
	}
	heap[i] = entry
	*q = heap[:size]
	return int32(least >> 32), int32(least)
}
