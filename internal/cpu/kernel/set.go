// Package kernel holds the innermost loops of the CPU back end, in assembly for each instruction set and in Go.
//
// A kernel is a method of Set and takes a struct of slices and counts, which it checks before any assembly sees them.
// No kernel touches memory outside those slices. The structs escape to the heap, so that a caller who must not allocate
// keeps one and fills it again.
package kernel

//go:generate go run ../asmgen

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

// TileRows is the most rows, or pixels, whose sums a kernel holds in registers at once.
const TileRows = 6

// A Set is the kernels of one instruction set. In the one named "go" the tables are empty, and the twins run.
type Set struct {
	Name  string
	Lanes int // float32 in a vector
	Panel int // columns in a full panel of packed weights
	Dots  Dots
	Base  string // for an extension, the set from which it differs only in Dots

	gemm       [TileRows][]func(*tileArgs) // by rows and vectors
	gemv       func(*tileArgs)
	peak       func(*tileArgs)
	window     [Mean][TileRows]func(*tileArgs)
	mean       func(*tileArgs)                               // of one pixel
	slide      [6][3]func(*tileArgs)                         // by the taps in a run, and stride
	depthwise  [largestFilter + 1][3][2]func(*depthwiseArgs) // by size, stride and rows
	maps       [funcCount]func(*rowArgs)
	rows       [rowKinds]func(*rowArgs)
	lines      [lineKinds]func(*lineArgs)
	weave      func(*rowArgs)
	transpose  func(*rowArgs)
	transforms [transformKinds][6]func(*tileArgs) // by columns

	levels                       [results][2]func(*levelArgs) // without and with Zeros
	decode, encode, widen        func(*levelArgs)
	narrowMultiply, narrowExpand [2]func(*narrowArgs) // for 4 and 8 bits
}

var plain = Set{Name: "go", Lanes: 4, Panel: 4, Dots: Dots{Group: 1, Step: 1, Unit: 4}}

// names lists the instruction sets of each architecture, from the lowest.
var names = [][]string{{"go", "avx2", "avxvnni", "avx512", "avx512vnni"}, {"go", "neon", "dotprod", "i8mm"}}

// Available returns the sets that this processor runs, the best first.
func Available() []*Set { return append(accelerated(), &plain) }

// Choose returns the best available set that is no higher than the one named. An empty name sets no limit.
func Choose(highest string) (*Set, error) {
	if highest == "" {
		return Available()[0], nil
	}
	for _, ladder := range names {
		if top := slices.Index(ladder, highest); top >= 0 {
			for _, s := range Available() {
				if slices.Contains(ladder[:top+1], s.Name) {
					return s, nil
				}
			}
		}
	}
	known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names...))))
	return nil, fmt.Errorf("%q is not an instruction set; expected one of %s", highest, strings.Join(known, ", "))
}

// Padded rounds a count up to whole vectors.
func (s *Set) Padded(n int) int { return (n + s.Lanes - 1) &^ (s.Lanes - 1) }

// A Matrix is rows that start Pitch elements apart. A Pitch of 0 repeats one row.
type Matrix struct {
	Data  []float32
	Pitch int
}

// From returns the part of m that starts at a row and a column. An empty Matrix stays empty.
func (m Matrix) From(row, column int) Matrix {
	if m.Data != nil {
		m.Data = m.Data[row*m.Pitch+column:]
	}
	return m
}

// Row returns the first n elements of a row.
func (m Matrix) Row(row, n int) []float32 { return m.Data[row*m.Pitch : row*m.Pitch+n : len(m.Data)] }

// address returns where m starts, once it has checked that m holds the rows and columns, of which there are some.
func (m Matrix) address(rows, columns int) uintptr {
	if m.Pitch < 0 || rows < 1 || columns < 1 || (rows-1)*m.Pitch+columns > len(m.Data) {
		panic("kernel: a matrix is smaller than its use")
	}
	return address(m.Data)
}

// address is for the arguments of assembly, which moves its pointers past the ends of slices, where the garbage
// collector must not see them. The struct beside the arguments keeps the slices alive and on the heap.
func address[T any](s []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }
