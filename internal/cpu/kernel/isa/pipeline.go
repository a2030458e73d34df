package isa

import (
	"strconv"
	"strings"
)

// A Pipeline is a kind of core, as far as that decides the best order for a kernel's instructions. It never decides which
// instructions may run, so a thread may move to a core of another kind at any time.
type Pipeline uint8

// The pipelines. Any core that is not known to be otherwise is OutOfOrder.
const (
	OutOfOrder Pipeline = iota
	// InOrder waits for a load unless other work lies between it and its use.
	InOrder
	// CortexA55 is in order, and only a load of 64 bits can issue in the same cycle as a multiply-add.
	CortexA55
	// CortexA53 is in order, and only a load into a general register can.
	CortexA53
	NumPipelines
)

// A coreID is the value of MIDR, in which an Arm core names its design.
type coreID uint32

func (id coreID) implementer() uint32 { return uint32(id >> 24) }
func (id coreID) variant() uint32     { return uint32(id >> 20 & 15) }
func (id coreID) part() uint32        { return uint32(id >> 4 & 0xfff) }

// The implementers that have in-order cores.
const arm, broadcom, qualcomm = 0x41, 0x42, 0x51

// pipelines is by implementer and part. MediaTek, Samsung, HiSilicon and Unisoc keep Arm's numbers for these designs, and so
// has Qualcomm since the Kryo 600 series.
var pipelines = map[[2]uint32]Pipeline{
	{arm, 0xd03}:      CortexA53,
	{broadcom, 0x100}: CortexA53, // Brahma B53
	{qualcomm, 0x801}: CortexA53, // Kryo 200 Silver
	{qualcomm, 0x803}: CortexA53, // Kryo 300 Silver, a Cortex-A55 r0
	{arm, 0xd05}:      CortexA55,
	{qualcomm, 0x805}: CortexA55, // Kryo 400 and 500 Silver
	{arm, 0xd04}:      InOrder,   // Cortex-A35
	{arm, 0xd46}:      InOrder,   // Cortex-A510
	{arm, 0xd80}:      InOrder,   // Cortex-A520
	{arm, 0xd8a}:      InOrder,   // C1-Nano
	{arm, 0xd8f}:      InOrder,   // Cortex-A320
	{arm, 0xd09}:      InOrder,   // Cortex-A73, which reorders too little to be relied on
	{qualcomm, 0x800}: InOrder,   // Kryo 200 Gold, a Cortex-A73
}

func (id coreID) pipeline() Pipeline {
	p := pipelines[[2]uint32{id.implementer(), id.part()}]
	if p == CortexA55 && id.implementer() == arm && id.variant() == 0 { // r0 pairs instructions as its predecessor does
		return CortexA53
	}
	return p
}

// cpuinfoFields gives the lowest bit of each field of MIDR that /proc/cpuinfo shows.
var cpuinfoFields = map[string]int{"CPU implementer": 24, "CPU variant": 20, "CPU part": 4}

// parseCPUInfo returns the cores that Linux lists in /proc/cpuinfo, by number. Those are the ones that are online.
func parseCPUInfo(text string) map[int]coreID {
	cores := map[int]coreID{}
	// Older kernels list the numbers of all the cores, and then one description.
	var described []int
	hasDescription := false

	for line := range strings.Lines(text) {
		name, rest, _ := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		value, err := strconv.ParseUint(strings.TrimSpace(rest), 0, 16)
		if err != nil {
			continue
		}

		if name == "processor" {
			if hasDescription {
				described, hasDescription = nil, false
			}
			described = append(described, int(value))
		}
		if lowestBit, ok := cpuinfoFields[name]; ok {
			hasDescription = true
			for _, core := range described {
				cores[core] |= coreID(value << lowestBit)
			}
		}
	}
	return cores
}
