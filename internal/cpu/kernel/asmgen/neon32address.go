package main

// A transfer is a NEON load or store whose addressing is still to be chosen.
type transfer struct{}

// transfer emits a VLD or VST of a list of registers, which moves size bytes at an address.
func (n neon32) transfer(mnemonic, list string, a address, _ int) {
	if a.index == 0 && a.offset == 0 {
		n.encode("%s {%s}, [r%d]", mnemonic, list, n.r(a.base))
		return
	}
	n.point(a)
	n.encode("%s {%s}, [r11]", mnemonic, list)
}

func (n neon32) resolveTransfers() {}

// point puts an address in R11, and leaves the flags as they are.
func (n neon32) point(a address) {
	if a.index == framedReg {
		a.base, a.index = a.index, a.base
	}
	from := n.r(a.base)
	if a.index != 0 {
		n.emit("ADD R%d, R%d, R11", n.r(a.index), from)
		from = 11
	}

	switch {
	case from == 11 && a.offset == 0:
	case from == 11:
		n.operate("ADD", a.offset, 11)
	case a.offset < 0:
		n.emit("SUB $%d, R%d, R11", -a.offset, from)
	default:
		n.emit("ADD $%d, R%d, R11", a.offset, from)
	}
}
