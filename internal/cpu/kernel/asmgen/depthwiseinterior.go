package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

// This file has the loop of a 3×3 depthwise kernel for windows that lie wholly inside the image.

// The interior has no use for the limits, and keeps these in their registers.
const dwOutStep, dwOutPitch, dwInteriorEnd = dwFirstRow, dwEndRow, dwFirstEnd

// interior runs the unrolled windows where nothing is outside the image, without their tests.
func (k depthwiseKernel) interior() {
	k.Set(dwOutStep, k.p("outStep"))
	k.Set(dwOutPitch, k.p("outPitch"))
	k.Set(dwInteriorEnd, k.p("interiorEnd"))
	steps := []asm.Reg{0, dwStep, dwWidth, dwLastEnd, dwRow} // from the first row to each
	loop := func(clamps bool) {
		for y := 2; y < k.height(); y++ {
			k.Set(steps[y], steps[y-1])
			k.Add(steps[y], dwStep)
		}
		k.repeat("interior", dwColumn, asm.Less, dwInteriorEnd, func() {
			for oldest := range k.sums[0] {
				if k.inputs != nil {
					k.windowInOrder(oldest, steps, clamps)
				} else {
					k.interiorWindow(oldest, steps, clamps)
				}
			}
			k.Add(dwColumn, len(k.sums[0])*k.stride)
		})
	}
	k.when(dwRow, "clamps", func() { loop(true) })
	k.unless(dwColumn, asm.AtLeast, dwInteriorEnd, func() { loop(false) })
	k.setLimits()
}

// interiorWindow takes the last columns of the oldest window, whose rows are at the given steps from the first.
func (k depthwiseKernel) interiorWindow(oldest int, steps []asm.Reg, clamps bool) {
	for last := k.size - k.stride; last < k.size; last++ {
		for y := range k.height() {
			input := k.nextInput()
			k.Load(input, asm.Address{Base: dwPixel, Index: steps[y]})
			k.addToWindows(input, oldest, y, last)
		}
		k.Add(dwPixel, dwPitch)
	}
	if clamps {
		k.clamp(oldest)
	}
	k.storeInterior(oldest)
}

// storeInterior stores the oldest windows, and begins new ones in their registers.
func (k depthwiseKernel) storeInterior(oldest int) {
	for i, row := range k.sums {
		k.Store(asm.Address{Base: dwOut, Index: dwOutStep * asm.Reg(i)}, row[oldest])
		k.begin(row[oldest])
	}
	k.Add(dwOut, dwOutPitch)
}

// windowInOrder is interiorWindow for cores that wait for each result. Every sum gets the same terms in the same
// order, but neighbouring multiply-adds go to different sums, and the next window's loads fill the waits of the clamp. The
// first window of a turn loads for itself, since the turn before cannot know that its columns are inside the image.
func (k depthwiseKernel) windowInOrder(oldest int, steps []asm.Reg, clamps bool) {
	var loads []func()
	for _, column := range k.inputs {
		for y, input := range column {
			loads = append(loads, func() {
				k.Load(input, asm.Address{Base: dwPixel, Index: steps[y]})
				if y == len(column)-1 {
					k.Add(dwPixel, dwPitch)
				}
			})
		}
	}
	run := func(some []func()) {
		for _, load := range some {
			load()
		}
	}

	if oldest == 0 {
		run(loads)
	}
	k.addInputs(oldest)
	if oldest == len(k.sums[0])-1 {
		loads = nil
	}

	for i := range 2 {
		if clamps {
			k.bound(oldest, i)
		}
		run(loads[i*len(loads)/2 : (i+1)*len(loads)/2])
	}
	k.storeInterior(oldest)
}

// addInputs adds the loaded columns to every window that holds them, one row of the filter at a time.
func (k depthwiseKernel) addInputs(oldest int) {
	for i, column := range k.inputs {
		x := k.size - k.stride + i
		for y := range k.size {
			for younger := 0; younger*k.stride <= x; younger++ {
				for r, row := range k.sums {
					sum := row[(oldest+younger)%len(row)]
					k.Apply(asm.MulAdd, sum, column[r*k.stride+y], k.held[y*k.size+x-younger*k.stride], sum)
				}
			}
		}
	}
}
