//go:build !noasm

package isa

import (
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// systemFeatures returns what package cpu misses: on Windows it asks only for the dot products.
func systemFeatures() Features {
	var f Features
	if windows.IsProcessorFeaturePresent(windows.PF_ARM_V82_I8MM_INSTRUCTIONS_AVAILABLE) {
		f |= I8MM
	}
	if windows.IsProcessorFeaturePresent(windows.PF_ARM_V82_FP16_INSTRUCTIONS_AVAILABLE) {
		f |= FP16
	}
	return f | registryFeatures()
}

// registryFeatures serves the releases that predate those two questions, and answer no to them. Windows copies the ID
// registers into the registry, each named for its encoding.
func registryFeatures() Features {
	const firstProcessor = `HARDWARE\DESCRIPTION\System\CentralProcessor\0`
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, firstProcessor, registry.QUERY_VALUE)
	if err != nil {
		return 0
	}
	defer key.Close()

	read := func(name string) uint64 {
		value, _, _ := key.GetIntegerValue(name) // a missing register reads as zero, which claims nothing
		return value
	}
	return idRegisters{pfr0: read("CP 4020"), isar0: read("CP 4030"), isar1: read("CP 4031")}.features()
}
