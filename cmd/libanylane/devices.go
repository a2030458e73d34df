package main

// #include "exports.h"
import "C"

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/doctor"
	"github.com/anylane/anylane/opencl"
)

//export anylane_devices
func anylane_devices(list **C.anylane_device, count *C.size_t, message **C.char) C.anylane_status {
	return guard(message, func() error {
		if list == nil || count == nil {
			return badArgument("list or count is NULL")
		}
		wipe(list)
		*count = 0
		host, err := cpu.Default()
		if err != nil {
			return err
		}
		others, _ := opencl.Devices() // anylane_diagnose says why there are none
		all := allocate[C.anylane_device](1 + len(others))
		describeDevice(&all[0], "cpu", opencl.CPU, host.Name())
		for i, device := range others {
			describeDevice(&all[1+i], fmt.Sprint("opencl:", i), device.Kind, device.Name)
		}
		*list, *count = &all[0], C.size_t(len(all))
		return nil
	})
}

// describeDevice fills in a zeroed device. Text that is too long is cut, and still ends in a zero byte.
func describeDevice(device *C.anylane_device, id string, kind opencl.Kind, name string) {
	fill := func(field []C.char, text string) {
		text = strings.ToValidUTF8(text[:min(len(text), len(field)-1)], "")
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&field[0])), len(field)), text)
	}
	fill(device.id[:], id)
	fill(device.kind[:], string(kind))
	fill(device.name[:], name)
}

//export anylane_diagnose
func anylane_diagnose(asJSON C.int32_t, report, message **C.char) C.anylane_status {
	return diagnose(func() fmt.Stringer { return opencl.Diagnose() }, asJSON != 0, report, message)
}

//export anylane_diagnose_full
func anylane_diagnose_full(asJSON C.int32_t, report, message **C.char) C.anylane_status {
	return diagnose(func() fmt.Stringer { return doctor.Examine(context.Background(), io.Discard) }, asJSON != 0, report, message)
}

func diagnose(examine func() fmt.Stringer, asJSON bool, report, message **C.char) C.anylane_status {
	return guard(message, func() error {
		if report == nil {
			return badArgument("report is NULL")
		}
		wipe(report)
		if !asJSON {
			*report = newText(examine().String())
			return nil
		}
		text, err := json.Marshal(examine())
		if err == nil {
			*report = newText(string(text))
		}
		return err
	})
}
