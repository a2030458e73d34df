package tokenizer

import (
	"bytes"
	"maps"
	"slices"
)

// A trie finds the tokens that are prefixes of a text. The children of a node are adjacent, so that a step is one search
// in a short run of labels.
type trie struct {
	nodes   []trieNode
	labels  []byte     // the byte that leads to each node
	initial [256]int32 // the root's children, which are the most numerous and the most visited
}

type trieNode struct {
	id          int32 // of the token that ends here, or noID
	first, last int32 // the children are nodes[first:last]
}

const (
	trieRoot = 0
	noNode   = -1
	noID     = -1
)

func newTrie(ids map[string]int) trie {
	keys := slices.Sorted(maps.Keys(ids))
	t := trie{nodes: []trieNode{{id: noID}}, labels: []byte{0}}

	// Nodes are made a level at a time. Until its turn, a node's first and last are the range of keys below it.
	t.nodes[trieRoot].last = int32(len(keys))
	depth, levelEnd := 0, 1
	for n := 0; n < len(t.nodes); n++ {
		if n == levelEnd {
			depth++
			levelEnd = len(t.nodes)
		}
		from, to := t.nodes[n].first, t.nodes[n].last
		if from < to && len(keys[from]) == depth {
			t.nodes[n].id = int32(ids[keys[from]])
			from++
		}

		t.nodes[n].first = int32(len(t.nodes))
		for from < to {
			label, end := keys[from][depth], from+1
			for end < to && keys[end][depth] == label {
				end++
			}
			t.nodes = append(t.nodes, trieNode{noID, from, end})
			t.labels = append(t.labels, label)
			from = end
		}
		t.nodes[n].last = int32(len(t.nodes))
	}

	for label := range t.initial {
		t.initial[label] = noNode
	}
	for n := t.nodes[trieRoot].first; n < t.nodes[trieRoot].last; n++ {
		t.initial[t.labels[n]] = n
	}
	return t
}

// starts reports whether any token begins with a byte.
func (t *trie) starts(label byte) bool {
	return t.initial[label] != noNode
}

// child returns noNode if no token goes on that way.
func (t *trie) child(parent int32, label byte) int32 {
	if parent == trieRoot {
		return t.initial[label]
	}
	node := &t.nodes[parent]
	i := bytes.IndexByte(t.labels[node.first:node.last], label)
	if i < 0 {
		return noNode
	}
	return node.first + int32(i)
}

// longest follows text from a node, and returns the last token on the way that is not excluded, with the bytes of text
// that it takes. The size is 0 if there is none.
func (t *trie) longest(node int32, text []byte, excluded idSet) (id, size int) {
	for i := 0; i < len(text) && node != noNode; i++ {
		node = t.child(node, text[i])
		if node == noNode {
			break
		}
		if found := int(t.nodes[node].id); found != noID && !excluded.has(found) {
			id, size = found, i+1
		}
	}
	return id, size
}
