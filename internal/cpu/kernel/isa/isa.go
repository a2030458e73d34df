// Package isa detects the instruction-set extensions of the processor, and sets how a thread treats denormal numbers.
//
//	isa.go          features, and the names that ANYLANE_ISA takes
//	detect_*.go     detection for each architecture
//	amx_*.go        the system's permission to use AMX
//	idregisters.go  the registers in which an Arm core lists its extensions
//	pipeline*       the kind of core that a thread is on
//	denormals.go    flush-to-zero
//	thread_*        the instructions behind that, and the hint for spin loops
package isa

import (
	"fmt"
	"slices"
	"strings"
)

// Features is a set of extensions. Each kernel states the ones that it needs. With none, only Go fallbacks run.
type Features uint32

// The extensions.
const (
	AVX2       Features = 1 << iota // with FMA, and with F16C, which no such processor lacks
	AVXVNNI                         // 8-bit dot products on 256 bits
	AVX512                          // F, DQ, BW and VL
	AVX512VNNI                      // 8-bit dot products on 512 bits
	AMX                             // tiles, and their products of bytes and of bfloat16; see PermitAMX
	NEON
	DotProd // SDOT and UDOT
	I8MM    // 8-bit matrix multiplication
	FP16    // Armv8.2 arithmetic on halves, scalar and vector
	BF16    // products of bfloat16: AVX512-BF16, or Arm's
)

// Has reports whether f includes all of the needed features.
func (f Features) Has(needed Features) bool { return f&needed == needed }

// A level is a name for the features that a user may limit anylane to.
type level struct {
	name    string
	newest  Features // what a processor must have to be described by this name
	allowed Features
}

// levels lists the names from the most capable.
var levels = []level{
	{"amx", AMX, AVX2 | AVXVNNI | AVX512 | AVX512VNNI | BF16 | AMX},
	{"avx512vnni", AVX512VNNI, AVX2 | AVXVNNI | AVX512 | AVX512VNNI | BF16},
	{"avx512", AVX512, AVX2 | AVXVNNI | AVX512},
	{"avxvnni", AVXVNNI, AVX2 | AVXVNNI},
	{"avx2", AVX2, AVX2},
	{"i8mm", I8MM, NEON | DotProd | I8MM | FP16 | BF16},
	{"dotprod", DotProd, NEON | DotProd | FP16},
	{"neon", NEON, NEON},
	{"go", 0, 0},
}

// String returns the name of the most capable level that f reaches.
func (f Features) String() string {
	reached := slices.IndexFunc(levels, func(l level) bool { return f.Has(l.newest) })
	return levels[reached].name
}

// Detect returns the features of this processor that the named level allows. An empty name allows all.
func Detect(limit string) (Features, error) {
	if limit == "" {
		return detect(), nil
	}
	var names []string
	for _, l := range levels {
		if l.name == limit {
			return detect() & l.allowed, nil
		}
		names = append(names, l.name)
	}
	slices.Sort(names)
	return 0, fmt.Errorf("%q is not an instruction set; expected one of %s", limit, strings.Join(names, ", "))
}

// Available returns the features at each level that this processor reaches, from the most capable.
func Available() []Features {
	var available []Features
	for _, l := range levels {
		if detect().Has(l.newest) {
			available = append(available, detect()&l.allowed)
		}
	}
	return available
}
