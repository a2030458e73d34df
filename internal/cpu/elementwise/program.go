package elementwise

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pointwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A register holds a tile of one value, in one type.
const (
	tileBytes   = 8 << 10 // so that three registers fit in any L1
	tileColumns = 256     // and a row of each constant beside them
	// widestTileBytes is the row of a tile that takes longer rows whole, as hardware prefetchers like them.
	widestTileBytes = tileBytes / 2
	// slotSize is the float32 behind a register. The extra lines keep registers apart in the low bits of their addresses, by
	// which a core guesses whether a load depends on a store.
	slotSize = tileBytes/4 + 5*task.LineFloats

	// These are for the longest chain that package passes makes.
	mostOperands, mostRegisters = 48, 192
)

// A kind is how an instruction fills its register.
type kind uint8

const (
	loading       kind = iota // from an operand, which is read in place if its rows are contiguous
	holding                   // with the row of a constant
	mappingFloats             // by a kernel of package vector
	mapping                   // by one of package pointwise
	wideningHalves
	narrowingFloats
	copying
	fused // into a later instruction, and so not at all
)

type instruction struct {
	kind kind
	typ  tensor.Type // of the register
	args []int       // the registers that it reads

	// One of these, as the kind needs:
	operand  int
	row      []byte // one element, until the program knows its widest tile
	kernel   vector.Func
	function *pointwise.Function

	mayRepeat bool // it is an operand or a cast of one, and so a single row where that is broadcast
	size      int  // of an element, in bytes
	slot      int  // which part of the worker's temporaries is behind the register
}

func (in *instruction) takesScalars() bool {
	return in.kind == mappingFloats && in.kernel.TakesScalars()
}

// A Program is a compiled chain. Instruction i fills register i, and the last is the result.
type Program struct {
	code        []instruction
	held, steps []int // the instructions that run once for a block, and those that run for each tile
	slots       int

	tileElements int
	widestTile   int  // in columns
	isOnePass    bool // a single kernel computes the result from the operands
}

func newProgram(code []instruction) *Program {
	p := &Program{code: code, tileElements: tileBytes}
	passes := 0
	for i := range code {
		in := &code[i]
		in.size = ir.ElementSize(in.typ)
		p.tileElements = min(p.tileElements, tileBytes/in.size)
		switch in.kind {
		case fused:
		case holding:
			p.held = append(p.held, i)
		case loading:
			p.steps = append(p.steps, i)
		default:
			p.steps = append(p.steps, i)
			passes++
		}
	}

	const fewConstants = 2
	p.widestTile, p.isOnePass = tileColumns, passes == 1
	if len(p.held) <= fewConstants {
		p.widestTile = p.tileElements * widestTileBytes / tileBytes
	}
	for _, i := range p.held {
		code[i].row = repeated(code[i].row, p.widestTile)
	}
	p.assignSlots()
	return p
}

func repeated(element []byte, count int) []byte {
	row := task.Aligned[byte](count * len(element))
	for filled := copy(row, element); filled < len(row); {
		filled += copy(row[filled:], row[:filled])
	}
	return row
}

// IsScalar reports whether an engine leaves some of the program to Go. The program may be nil.
func (p *Program) IsScalar(e *task.Engine) bool {
	return p != nil && slices.ContainsFunc(p.code, func(in instruction) bool { return in.isScalar(e) })
}

func (in *instruction) isScalar(e *task.Engine) bool {
	switch in.kind {
	case mapping:
		return e.Pointwise.IsScalar(in.function)
	case mappingFloats:
		return e.Vector.Needs == 0
	case wideningHalves, narrowingFloats:
		return !e.Vector.ConvertsHalves()
	}
	return false
}

// cost estimates the operations for each element. A function in Go takes about 16 cycles for one.
func (p *Program) cost(e *task.Engine) int {
	cost := 2
	for _, in := range p.code {
		cost += 2
		switch {
		case in.kind != mapping:
		case in.isScalar(e):
			cost += 16 * e.Vector.Lanes
		case in.function.IsElementary():
			cost += 8 * in.size
		}
	}
	return cost
}

// assignSlots is a linear-scan allocation: a register takes the memory of one that is no longer needed.
func (p *Program) assignSlots() {
	lastUse := make([]int, len(p.code))
	for i, in := range p.code {
		for _, a := range in.args {
			lastUse[a] = i
		}
	}

	var owners []int
	for _, i := range p.steps {
		free := slices.IndexFunc(owners, func(owner int) bool {
			// Only the kernels of package vector work in place at no cost, and not on one row that serves for all.
			overwritable := p.code[i].kind == mappingFloats && !p.code[owner].mayRepeat
			return lastUse[owner] < i || lastUse[owner] == i && overwritable
		})
		if free < 0 {
			free, owners = len(owners), append(owners, 0)
		}
		p.code[i].slot, owners[free] = free, i
	}
	p.slots = len(owners)
}
