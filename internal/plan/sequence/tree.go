package sequence

// The tree is weight-balanced (Adams, "Efficient sets: a balancing act", 1993), since positions need the sizes of subtrees
// anyway. The two constants are those that Hirai and Yamamoto prove correct in "Balancing weight-balanced trees", 2011.
const (
	mostImbalance  = 3 // the ratio of the weights of two siblings, where a weight is a size plus 1
	doubleRotation = 2 // the ratio of the inner grandchild's weight to the outer's, from which one rotation is not enough
)

// A tree is the index of its root among the nodes of a store. Unless its comment says otherwise, a function here takes over
// the references that it is given, and returns new ones. A node that has no other holder is thus reused, and any other is copied.
type tree int

const empty tree = 0

type node struct {
	left, right tree // of a free node, left is the next one
	element     element
	size        int
	holders     int
}

// size takes no reference.
func (s *Store) size(t tree) int {
	if t == empty {
		return 0
	}
	return s.nodes[t].size
}

func (s *Store) weight(t tree) int { return s.size(t) + 1 }

// retain returns one more reference.
func (s *Store) retain(t tree) tree {
	if t != empty {
		s.nodes[t].holders++
	}
	return t
}

func (s *Store) release(t tree) {
	for t != empty {
		n := &s.nodes[t]
		if n.holders > 1 {
			n.holders--
			return
		}
		left, e, right := s.open(t)
		s.releaseElement(e)
		s.release(left)
		t = right
	}
}

// join makes a node of subtrees that are in balance.
func (s *Store) join(left tree, e element, right tree) tree {
	t := s.newNode()
	s.nodes[t] = node{left: left, right: right, element: e, size: s.size(left) + 1 + s.size(right), holders: 1}
	return t
}

// open undoes join.
func (s *Store) open(t tree) (left tree, e element, right tree) {
	n := &s.nodes[t]
	left, e, right = n.left, n.element, n.right
	if n.holders == 1 {
		n.left, s.freeNode = s.freeNode, t
		return left, e, right
	}
	n.holders--
	return s.retain(left), s.retainElement(e), s.retain(right)
}

// balance is join for subtrees that were in balance before one of them gained or lost an element.
func (s *Store) balance(left tree, e element, right tree) tree {
	switch {
	case s.weight(right) > mostImbalance*s.weight(left):
		inner, top, outer := s.open(right)
		if s.weight(inner) < doubleRotation*s.weight(outer) {
			return s.join(s.join(left, e, inner), top, outer)
		}
		before, middle, after := s.open(inner)
		return s.join(s.join(left, e, before), middle, s.join(after, top, outer))

	case s.weight(left) > mostImbalance*s.weight(right):
		outer, top, inner := s.open(left)
		if s.weight(inner) < doubleRotation*s.weight(outer) {
			return s.join(outer, top, s.join(inner, e, right))
		}
		before, middle, after := s.open(inner)
		return s.join(s.join(outer, top, before), middle, s.join(after, e, right))
	}
	return s.join(left, e, right)
}

func (s *Store) insert(t tree, position int, added element) tree {
	if t == empty {
		return s.join(empty, added, empty)
	}
	left, e, right := s.open(t)
	if before := s.size(left); position <= before {
		left = s.insert(left, position, added)
	} else {
		right = s.insert(right, position-before-1, added)
	}
	return s.balance(left, e, right)
}

func (s *Store) remove(t tree, position int) (rest tree, removed element) {
	left, e, right := s.open(t)
	switch before := s.size(left); {
	case position < before:
		left, removed = s.remove(left, position)
	case position > before:
		right, removed = s.remove(right, position-before-1)
	case right == empty:
		return left, e
	default:
		removed = e
		right, e = s.remove(right, 0)
	}
	return s.balance(left, e, right), removed
}

// find takes and returns no reference.
func (s *Store) find(t tree, position int) element {
	for {
		n := &s.nodes[t]
		switch before := s.size(n.left); {
		case position < before:
			t = n.left
		case position > before:
			t, position = n.right, position-before-1
		default:
			return n.element
		}
	}
}

// build returns a tree of so many elements, which it asks for in order.
func (s *Store) build(count int, next func() element) tree {
	if count == 0 {
		return empty
	}
	left := s.build(count/2, next)
	e := next()
	return s.join(left, e, s.build(count-count/2-1, next))
}

// walk visits the elements in order, for as long as the function returns true. It takes no reference.
func (s *Store) walk(t tree, visit func(shape []int, data []byte) bool) bool {
	for ; t != empty; t = s.nodes[t].right {
		if !s.walk(s.nodes[t].left, visit) || !visit(s.contents(s.nodes[t].element)) {
			return false
		}
	}
	return true
}
