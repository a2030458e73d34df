package sequence

import (
	"math/bits"
	"unsafe"

	"github.com/anylane/anylane/internal/pages"
)

// A Store is the memory of all the sequences of one run at a time.
type Store struct {
	// charge is told the bytes that the run is about to need in all, and may refuse them.
	charge     func(bytes float64) error
	generation uint64 // counts the resets

	nodes    []node // the first stands for the empty tree
	freeNode tree

	// The heap has a block of words for each element. Its first word is unused, so that no element is 0.
	heap       []int
	freeBlocks [classesPerOctave * bits.UintSize]element // by size class
}

// An element is the index of its block in the heap. The block has these fields, then the dimensions, then the data.
type element int

const (
	holdersField = iota // of a free block, the next one
	bytesField
	rankField
	fieldCount
)

const (
	wordBytes = bits.UintSize / 8
	nodeBytes = int(unsafe.Sizeof(node{}))
	// classesPerOctave is the number of block sizes from one power of two to the next. With four, at most a fifth is wasted.
	classesPerOctave = 4
	// growth is the factor by which the nodes and the heap grow.
	growth = 1.5
)

// NewStore returns an empty store, which asks charge before it grows. If the system refuses memory, it panics as pages.Make does.
func NewStore(charge func(bytes float64) error) *Store { return &Store{charge: charge} }

// Reset empties every sequence, and keeps the memory.
func (s *Store) Reset() {
	if len(s.heap) == 0 {
		return
	}
	s.generation++
	s.nodes, s.freeNode = s.nodes[:0], empty
	s.heap = s.heap[:0]
	clear(s.freeBlocks[:])
}

// reserve charges for what the store has, and for so many more elements of a rank, which have some bytes together. The few
// nodes that are copied on the way to an element are charged by the next call.
func (s *Store) reserve(count, rank, bytes int) error {
	const rounding = 1 + 1.0/classesPerOctave
	blocks := rounding * (float64(count)*float64(wordBytes*(fieldCount+rank+1)) + float64(bytes))
	nodes := (float64(len(s.nodes)) + float64(count)) * float64(nodeBytes)
	return s.charge(growth * (float64(len(s.heap))*wordBytes + blocks + nodes))
}

// extend lengthens a list by n items with unspecified contents, and returns the index of the first, which is never 0.
func extend[T any](list *[]T, n int) int {
	first := max(len(*list), 1)
	if n > cap(*list)-first {
		grown := pages.Make[T](first + max(n, int((growth-1)*float64(first))))
		copy(grown, *list)
		*list = grown
	}
	*list = (*list)[:first+n]
	return first
}

func (s *Store) newNode() tree {
	t := s.freeNode
	if t == empty {
		return tree(extend(&s.nodes, 1))
	}
	s.freeNode = s.nodes[t].left
	return t
}

// sizeClass returns the class of the block for an element, and the words that such blocks have.
func sizeClass(rank, bytes int) (class, words int) {
	words = max(fieldCount+rank+(bytes+wordBytes-1)/wordBytes, classesPerOctave+1)
	shift := bits.Len(uint(words-1) / (2 * classesPerOctave))
	steps := (words-1)>>shift + 1 // above classesPerOctave, and at most twice that
	return shift*classesPerOctave + steps - classesPerOctave, steps << shift
}

// newElement returns a reference to an element with unspecified data.
func (s *Store) newElement(shape []int, bytes int) element {
	class, words := sizeClass(len(shape), bytes)
	e := s.freeBlocks[class]
	if e == 0 {
		e = element(extend(&s.heap, words))
	} else {
		s.freeBlocks[class] = element(s.heap[e+holdersField])
	}

	block := s.heap[e:]
	block[holdersField], block[bytesField], block[rankField] = 1, bytes, len(shape)
	copy(block[fieldCount:], shape)
	return e
}

func (s *Store) contents(e element) (shape []int, data []byte) {
	block := s.heap[e:]
	end := fieldCount + block[rankField]
	all := unsafe.Slice((*byte)(unsafe.Pointer(&block[0])), len(block)*wordBytes)
	return block[fieldCount:end:end], all[end*wordBytes:][:block[bytesField]]
}

func (s *Store) retainElement(e element) element {
	s.heap[e+holdersField]++
	return e
}

func (s *Store) releaseElement(e element) {
	block := s.heap[e:]
	block[holdersField]--
	if block[holdersField] == 0 {
		class, _ := sizeClass(block[rankField], block[bytesField])
		block[holdersField], s.freeBlocks[class] = int(s.freeBlocks[class]), e
	}
}
