package anylane

import "github.com/anylane/anylane/internal/backend"

// A Device is something that runs models; package gpu opens one. A nil *Device is the CPU, and so is the zero Device.
// Many models and goroutines may share a device.
type Device struct{ driverSlot }

// driverSlot lets package gpu make a Device, with no exported function for it.
type driverSlot = backend.DriverSlot

// Only package backend reads these fields, which the linter cannot see.
var _, _ = Device{}.driverSlot, Model{}.driverSlot

// String describes the device.
func (d *Device) String() string {
	driver := backend.DriverOf(d)
	if driver == nil {
		return "CPU"
	}
	return driver.Name()
}

// Close releases the device. Models that were loaded on it keep working until they are closed themselves.
func (d *Device) Close() error {
	driver := backend.DriverOf(d)
	if driver == nil {
		return nil
	}
	return driver.Close()
}
