package isa

// idRegisters are ID_AA64PFR0_EL1, ID_AA64ISAR0_EL1 and ID_AA64ISAR1_EL1, in which a 64-bit Arm core lists its extensions.
type idRegisters struct{ pfr0, isar0, isar1 uint64 }

// features decodes the four-bit fields, by the Arm Architecture Reference Manual.
func (r idRegisters) features() Features {
	field := func(register uint64, lowestBit int) uint64 { return register >> lowestBit & 15 }

	var f Features
	if field(r.isar0, 44) >= 1 {
		f |= DotProd
	}
	if field(r.isar1, 52) >= 1 {
		f |= I8MM
	}
	if field(r.isar1, 44) >= 1 {
		f |= BF16
	}
	if field(r.pfr0, 16) == 1 && field(r.pfr0, 20) == 1 { // FP and AdvSIMD, where 15 means none at all
		f |= FP16
	}
	return f
}
