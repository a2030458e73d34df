package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// unigram finds the most probable division of a word with the Viterbi algorithm (Kudo, 2018).
type unigram struct {
	vocabulary   *vocabulary
	trie         trie
	scores       []float64 // log probabilities, by id
	unknownID    int       // or noID
	unknownScore float64
	byteTokens   byteTokens
}

// unknownPenalty is how far below the rarest token SentencePiece scores an unknown character.
const unknownPenalty = 10

func newUnigram(c *modelConfig, v *vocabulary) (model, error) {
	m := &unigram{vocabulary: v, unknownID: valueOr(c.UnknownID, noID)}
	if err := m.readVocabulary(c.Vocab); err != nil {
		return nil, fmt.Errorf("vocab: %w", err)
	}
	if c.UnknownID != nil && (m.unknownID < 0 || m.unknownID >= v.size) {
		return nil, fmt.Errorf("unk_id is %d, in a vocabulary of %d tokens", m.unknownID, v.size)
	}

	m.trie = newTrie(v.ids)
	if v.size > 0 {
		m.unknownScore = slices.Min(m.scores) - unknownPenalty
	}
	if c.ByteFallback {
		m.byteTokens = v.byteTokens()
	}
	return m, nil
}

func (m *unigram) readVocabulary(data json.RawMessage) error {
	var entries [][2]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&entries); err != nil {
		return err
	}

	v := m.vocabulary
	v.size = len(entries)
	v.ids = make(map[string]int, v.size)
	v.tokens = make([]string, v.size)
	m.scores = make([]float64, v.size)
	for id, entry := range entries {
		token, isString := entry[0].(string)
		score, isNumber := entry[1].(json.Number)
		if !isString || !isNumber {
			return fmt.Errorf("entry %d is not a token and its score", id)
		}
		v.ids[token] = id
		v.tokens[id] = token
		m.scores[id] = parseScore(score)
	}
	return nil
}

// parseScore rounds twice, as the JSON reader in Python's library does: the digits to a float64, and then their quotient
// by a power of ten. That can be an ulp from the nearest float64, which decides between divisions of equal score.
func parseScore(number json.Number) float64 {
	mantissa, exponentText, _ := strings.Cut(strings.ToLower(string(number)), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.Atoi(exponentText)
	exponent -= len(fraction)

	const exactPowers = 22 // the powers of ten that a float64 holds exactly
	digits, err := strconv.ParseInt(whole+fraction, 10, 64)
	if err != nil || exponent > 0 || exponent < -exactPowers {
		score, _ := number.Float64()
		return score
	}
	return float64(digits) / math.Pow10(-exponent)
}

// A latticeNode is the last token of the best path to a position.
type latticeNode struct {
	score float64
	id    int32
	size  int32 // in bytes; 0 while no path ends here
}

func (n *latticeNode) offer(score float64, id int32, size int) bool {
	better := n.size == 0 || score > n.score
	if better {
		*n = latticeNode{score, id, int32(size)}
	}
	return better
}

var errNoUnknownID = errors.New("it has a character outside the vocabulary, and the model has no unk_id")

func (m *unigram) tokenize(w *word) error {
	if err := m.search(w); err != nil {
		return err
	}

	// The path is read backwards.
	for end := len(w.text); end > 0; {
		node := w.lattice[end]
		start := end - int(node.size)
		if int(node.id) != m.unknownID {
			w.emit(int(node.id), start, end)
			end = start
			continue
		}

		for start > 0 && int(w.lattice[start].id) == m.unknownID {
			start -= int(w.lattice[start].size)
		}
		m.emitUnknown(w, start, end)
		end = start
	}
	slices.Reverse(w.tokens)
	return nil
}

func (m *unigram) search(w *word) error {
	w.lattice = slices.Grow(w.lattice[:0], len(w.text)+1)[:len(w.text)+1]
	clear(w.lattice)

	for start := 0; start < len(w.text); {
		_, size := utf8.DecodeRune(w.text[start:])
		score := w.lattice[start].score
		known := false

		node := int32(trieRoot)
		for i, b := range w.text[start:] {
			node = m.trie.child(node, b)
			if node == noNode {
				break
			}
			if id := m.trie.nodes[node].id; id != noID && !w.special.has(int(id)) {
				w.lattice[start+i+1].offer(score+m.scores[id], id, i+1)
				known = known || i+1 == size
			}
		}

		if !known {
			taken := w.lattice[start+size].offer(score+m.unknownScore, int32(m.unknownID), size)
			if taken && m.unknownID == noID {
				return errNoUnknownID
			}
		}
		start += size
	}
	return nil
}

// emitUnknown emits a run of unknown characters, in reverse order. Each of its byte tokens spans the whole run.
func (m *unigram) emitUnknown(w *word, start, end int) {
	run := w.text[start:end]
	id := w.find(m.vocabulary, run)
	switch {
	case id != noID:
		w.emit(id, start, end)
	case m.byteTokens.cover(run):
		for _, b := range slices.Backward(run) {
			w.emit(m.byteTokens[b], start, end)
		}
	default:
		w.emit(m.unknownID, start, end)
	}
}
