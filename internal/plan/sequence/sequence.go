// Package sequence holds the lists of tensors that a run makes.
//
// A sequence is a persistent balanced tree, and its elements never change. Inserting or erasing at any position therefore
// takes O(log n), copies no other element, and leaves the original as it was. Reference counts free what no sequence has any
// more, and the memory serves the next run, so that a warm run allocates nothing.
//
//	sequence.go  a Sequence, and the operations on single elements
//	join.go      splitting a tensor into a sequence, and joining one
//	tree.go      the tree
//	store.go     the memory of the nodes and the elements
package sequence

import "github.com/anylane/anylane/tensor"

// A Sequence is a variable that holds a list of tensors of one type. It must be copied with Set, which counts the reference.
// It is empty once its store has been reset.
type Sequence struct {
	store      *Store
	generation uint64
	root       tree
}

// IsSet reports whether the variable has ever been given a list.
func (q *Sequence) IsSet() bool { return q.store != nil }

// tree returns the root, without a reference to it.
func (q *Sequence) tree() tree {
	if q.store == nil || q.generation != q.store.generation {
		return empty
	}
	return q.root
}

// hold makes the variable the owner of a reference to a tree.
func (q *Sequence) hold(s *Store, t tree) {
	q.store.release(q.tree())
	*q = Sequence{s, s.generation, t}
}

// Clear makes q the empty list of a store.
func (q *Sequence) Clear(s *Store) { q.hold(s, empty) }

// Set makes q the same list as another.
func (q *Sequence) Set(to *Sequence) { q.hold(to.store, to.store.retain(to.tree())) }

// Len counts the elements.
func (q *Sequence) Len() int { return q.store.size(q.tree()) }

// At returns an element. Its memory is valid until the store next changes.
func (q *Sequence) At(position int) (shape []int, data []byte) {
	return q.store.contents(q.store.find(q.tree(), position))
}

// Insert puts a copy of t before a position, which is from 0 to the length.
func (q *Sequence) Insert(position int, t *tensor.Tensor) error {
	s := q.store
	if err := s.reserve(1, len(t.Shape()), len(t.Bytes())); err != nil {
		return err
	}
	e := s.newElement(t.Shape(), len(t.Bytes()))
	_, data := s.contents(e)
	copy(data, t.Bytes())

	*q = Sequence{s, s.generation, s.insert(q.tree(), position, e)}
	return nil
}

// Erase removes the element at a position.
func (q *Sequence) Erase(position int) error {
	s := q.store
	if err := s.reserve(0, 0, 0); err != nil {
		return err
	}
	rest, e := s.remove(q.tree(), position)
	s.releaseElement(e)
	q.root = rest
	return nil
}
