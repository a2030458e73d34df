package asm

// NEON's loads and stores have no offset, but can move their base on afterwards. Kernels are written with offsets all the
// same. When one is complete, a pass over it chooses the cheapest of three forms for each transfer:
//
//	the base itself, moved on    where the kernel goes through consecutive bytes, and then adds to the base anyway
//	R11, moved on                for any other run of consecutive bytes
//	R11, set for the purpose     otherwise

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A transfer is a load or store whose addressing is still to be chosen.
type transfer struct {
	mnemonic, list     string
	base, offset, size int // the base is the number of a register
}

// A step is a line of a kernel.
type step struct {
	text     string
	foreign  bool // it is in LLVM's syntax
	transfer *transfer
}

// transfer emits a VLD or VST of a list of registers, which moves size bytes at an address.
func (n NEON32) transfer(mnemonic, list string, a Address, size int) {
	if a.Index != 0 || a.Base == framedReg {
		n.point(a)
		n.Encode("%s {%s}, [r11]", mnemonic, list)
		return
	}
	n.transfers[len(n.lines)] = &transfer{mnemonic, list, n.r(a.Base), a.Offset, size}
	n.raw("")
}

// point puts an address in R11, and leaves the flags as they are.
func (n NEON32) point(a Address) {
	if a.Index == framedReg {
		a.Base, a.Index = a.Index, a.Base
	}
	from := n.r(a.Base)
	if a.Index != 0 {
		n.Emit("ADD R%d, R%d, R11", n.r(a.Index), from)
		from = 11
	}

	switch {
	case from != 11:
		n.raw("%s", addImmediate(a.Offset, from, 11).text)
	case a.Offset != 0:
		n.operate("ADD", a.Offset, 11)
	}
}

// addImmediate spells out a subtraction, since Go's assembler would put a negative number in R11.
func addImmediate(n, from, to int) step {
	if n < 0 {
		return step{text: fmt.Sprintf("\tSUB $%d, R%d, R%d", -n, from, to)}
	}
	return step{text: fmt.Sprintf("\tADD $%d, R%d, R%d", n, from, to)}
}

// finishKernel schedules the current kernel and chooses its addressing, one basic block at a time.
func (n NEON32) finishKernel() {
	first := len(n.lines)
	for !strings.Contains(n.lines[first-1], "TEXT ·") {
		first--
	}
	var steps []step
	for i := first; i < len(n.lines); i++ {
		text, foreign := n.foreign[i]
		if !foreign {
			text = n.lines[i]
		}
		steps = append(steps, step{text, foreign, n.transfers[i]})
		delete(n.foreign, i)
	}
	n.lines = n.lines[:first]
	clear(n.transfers)

	for len(steps) > 0 {
		end := slices.IndexFunc(steps, step.endsBlock)
		for _, s := range append(chooseAddressing(pairTransfers(schedule(steps[:end]))), steps[end]) {
			if s.foreign {
				n.Encode("%s", s.text)
			} else {
				n.raw("%s", s.text)
			}
		}
		steps = steps[end+1:]
	}
}

var (
	labelOrBranch = regexp.MustCompile(`^\w+:|^\t(B|B[A-Z]{2} \w+$|JMP|RET)\b`)
	registerRange = regexp.MustCompile(`(?i)\br\d+-r\d`)
	addition      = regexp.MustCompile(`^\tADD (\$|R)(\d+), R(\d+)$`)
	word          = regexp.MustCompile(`\w+`)
)

func (s step) endsBlock() bool { return !s.foreign && labelOrBranch.MatchString(s.text) }

// mentions reports whether a step may read or write a general register.
func (s step) mentions(number int) bool {
	if s.transfer != nil {
		return s.transfer.base == number
	}
	words := word.FindAllString(strings.ToLower(s.text), -1)
	return slices.Contains(words, fmt.Sprint("r", number)) || registerRange.MatchString(s.text)
}

// nextMention returns the place of the first step after the given one that mentions a register, or -1.
func nextMention(block []step, after, number int) int {
	for i := after + 1; i < len(block); i++ {
		if block[i].mentions(number) {
			return i
		}
	}
	return -1
}

// pairTransfers joins neighbours that move consecutive vectors at consecutive addresses.
func pairTransfers(block []step) (paired []step) {
	for _, s := range block {
		if last := len(paired) - 1; last >= 0 && paired[last].transfer.pairsWith(s.transfer) {
			paired[last].transfer.list += ", " + s.transfer.list
			paired[last].transfer.size *= 2
			continue
		}
		paired = append(paired, s)
	}
	return paired
}

func (t *transfer) pairsWith(u *transfer) bool {
	if t == nil || u == nil || t.mnemonic != u.mnemonic || !strings.HasSuffix(t.mnemonic, "1.32") || !t.precedes(u) {
		return false
	}
	for v := range Vec(15) {
		if t.list == firstBytes(v, 16) && u.list == firstBytes(v+1, 16) {
			return true
		}
	}
	return false
}

// precedes reports whether u starts where t ends.
func (t *transfer) precedes(u *transfer) bool {
	return u != nil && u.base == t.base && u.offset == t.offset+t.size
}

func (t *transfer) at(address string) step {
	return step{text: fmt.Sprintf("%s {%s}, %s", t.mnemonic, t.list, address), foreign: true}
}

// chooseAddressing returns a basic block with an instruction for each of its transfers.
func chooseAddressing(block []step) (chosen []step) {
	for i := range block {
		if t := block[i].transfer; t != nil && t.offset == 0 {
			moveBase(block, i)
		}
	}

	pointed := false // R11 is at the next transfer
	for i, s := range block {
		t := s.transfer
		switch {
		case t == nil && s.text == "":
		case t == nil:
			chosen = append(chosen, s)
		case t.offset == 0 && !pointed:
			chosen = append(chosen, t.at(fmt.Sprintf("[r%d]", t.base)))
		default:
			if !pointed {
				chosen = append(chosen, addImmediate(t.offset, t.base, 11))
			}
			pointed = continuesRun(t, block[i+1:])
			if pointed {
				chosen = append(chosen, t.at("[r11]!"))
			} else {
				chosen = append(chosen, t.at("[r11]"))
			}
		}
	}
	return chosen
}

// continuesRun reports whether the next transfer that needs R11 starts where t ends, with nothing before it that could
// change R11 or the base. Any instruction for Go's assembler could.
func continuesRun(t *transfer, rest []step) bool {
	for _, s := range rest {
		if s.transfer != nil {
			return t.precedes(s.transfer)
		}
		if s.text != "" && (!s.foreign || s.mentions(11) || s.mentions(t.base)) {
			return false
		}
	}
	return false
}

// moveBase folds an addition into the run of transfers that starts at a place, if they are all that uses the base before
// it.
func moveBase(block []step, first int) {
	base := block[first].transfer.base
	run, next := []int{first}, nextMention(block, first, base)
	for next >= 0 && block[run[len(run)-1]].transfer.precedes(block[next].transfer) {
		run, next = append(run, next), nextMention(block, next, base)
	}
	if next < 0 {
		return
	}
	parts := addition.FindStringSubmatch(block[next].text)
	if parts == nil || parts[3] != strconv.Itoa(base) {
		return
	}
	operand, _ := strconv.Atoi(parts[2])
	last := block[run[len(run)-1]].transfer
	left := operand - last.offset - last.size

	switch {
	case parts[1] == "R" && len(run) == 1 && operand != base && nextMention(block, first, operand) == next:
		block[first], block[next] = last.at(fmt.Sprintf("[r%d], r%d", base, operand)), step{}
	case parts[1] == "$" && (left == 0 || len(run) > 1):
		for _, i := range run {
			block[i] = block[i].transfer.at(fmt.Sprintf("[r%d]!", base))
		}
		block[next] = step{}
		if left != 0 {
			block[next] = addImmediate(left, base, base)
		}
	}
}
