package backend

// A Device is something that runs models. The zero Device, like a nil one, is the CPU.
type Device struct {
	driver Driver
}

// NewDevice wraps a driver for the public API, which must not expose its methods.
func NewDevice(d Driver) *Device { return &Device{d} }

// DriverOf returns the driver of d, or nil for the CPU.
func DriverOf(d *Device) Driver {
	if d == nil {
		return nil
	}
	return d.driver
}

// String describes the device.
func (d *Device) String() string {
	if DriverOf(d) == nil {
		return "CPU"
	}
	return d.driver.Name()
}

// Close releases the device. Models that were loaded on it keep working until they are closed themselves.
func (d *Device) Close() error {
	if DriverOf(d) == nil {
		return nil
	}
	return d.driver.Close()
}
