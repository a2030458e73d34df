package backend

// A DriverSlot is the driver inside a public type, such as anylane.Device. The type embeds it under an unexported name.
// All that it inherits is one unexported method, through which the functions here reach the driver and users cannot.
type DriverSlot struct{ driver Driver }

func (s *DriverSlot) slot() *DriverSlot { return s }

// hasDriver is a pointer to a type that embeds a DriverSlot.
type hasDriver[T any] interface {
	*T
	slot() *DriverSlot
}

// NewDevice returns a public value around a driver, as in NewDevice[anylane.Device](driver).
func NewDevice[T any, P hasDriver[T]](d Driver) P {
	device := P(new(T))
	device.slot().driver = d
	return device
}

// DriverOf returns the driver in a public value. It is nil for a nil or zero one.
func DriverOf[T any, P hasDriver[T]](public P) Driver {
	if public == nil {
		return nil
	}
	return public.slot().driver
}
