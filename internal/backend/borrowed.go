package backend

// A Sharer is a Driver on whose device the caller may have memory of its own.
type Sharer interface {
	// SharesMemory reports whether it may. The driver's engines are then Borrowers.
	SharesMemory() bool
}

// A Borrower is an Engine whose states take the caller's memory as a Resident port.
type Borrower interface {
	// NewBorrowed returns a holder that is not yet bound.
	NewBorrowed() Borrowed
}

// Borrowed is the caller's memory, from Bind until Release, which frees nothing. It can be bound again, so that a warm
// run allocates nothing.
type Borrowed interface {
	Memory
	// Bind fails if the engine cannot use the buffer, whose type is the back end's own, as an input or as an output.
	Bind(buffer any, isOutput bool) (Extent, error)
	// Write replaces the first len(from) bytes, and waits until they have arrived.
	Write(from []byte) error
	// CopyFrom is Write for size bytes of other memory on the device.
	CopyFrom(source Memory, size int) error
}

// An Extent says where some memory lies.
type Extent struct {
	Allocation uintptr // identifies an allocation on the device; 0 is the host's address space
	Start, End uintptr // in bytes
}

// Overlaps reports whether two extents share a byte.
func (e Extent) Overlaps(other Extent) bool {
	return e.Allocation == other.Allocation && max(e.Start, other.Start) < min(e.End, other.End)
}
