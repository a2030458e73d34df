package clruntime

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/opencl"
)

// An input or an output reaches the device in one of three ways. It is resident, as are the caller's buffers and what
// a stream carries; or the device shares the host's memory and uses it in place (zero-copy); or it is copied, through
// page-locked staging memory if the device has memory of its own.

const (
	// uploadChunk is how much is staged before its transfer starts, so that staging the next piece overlaps with it.
	// Each piece costs a command, in the time of which the bus moves half a megabyte.
	uploadChunk = 2 << 20
	// minOverlappedBytes is the smallest upload that is worth the events of a second queue.
	minOverlappedBytes = 64 << 10
	// MinZeroCopyBytes is the smallest port that kernels use where it lies. Less is copied sooner than a buffer is
	// made.
	MinZeroCopyBytes = 32 << 10
)

// A port is a state's side of a backend.Port.
type port struct {
	current   *opencl.Buffer // what kernels use in this run
	own       growableBuffer
	firstStep int // of an input
	// misaligned is a resident buffer that kernels cannot use in this run. The device copies between it and own.
	misaligned *opencl.Buffer
	// wrapped is the caller's own memory, on a device that can reach it. It is open only during a run, since the caller
	// may then do anything with that memory; wraps counts the runs, each of which makes it another buffer to the
	// driver.
	wrapped *opencl.Buffer
	wraps   int32
	// staging is page-locked memory, which a device with memory of its own can reach without the driver's help. It
	// stays mapped as staged.
	staging *opencl.Buffer
	staged  []byte
}

// bindPorts finds the allocation behind each port.
func (s *State) bindPorts(ports []backend.Port) error {
	for i, size := range s.program.Ports {
		p := &s.ports[i]
		before := p.current
		p.misaligned = nil
		switch {
		case size == 0:
		case ports[i].Resident != nil:
			if err := s.bindResident(p, ports[i].Resident, size); err != nil {
				return err
			}
		case s.canZeroCopy(ports, i):
			if err := s.wrapHostMemory(p, ports[i].Host, i < s.program.Inputs); err != nil {
				return err
			}
		default:
			if err := s.reservePort(p, size); err != nil {
				return err
			}
			p.current = p.own.Buffer
		}
		s.stale = s.stale || p.current != before
	}
	return nil
}

func (s *State) bindResident(p *port, memory backend.Memory, size int) error {
	if most := s.MaxAllocation(); size > most { // a caller's buffer can be larger than kernels can index
		return fmt.Errorf("%w: a value has %d bytes, and the most on %s is %d", opencl.ErrOutOfMemory, size, s.Name(), most)
	}
	buffer, inPlace := residentBuffer(memory)
	if inPlace {
		p.current = buffer
		return nil
	}

	err := p.own.reserve(s.Engine, size)
	p.current, p.misaligned = p.own.Buffer, buffer
	return err
}

// canZeroCopy reports whether kernels can work in a port's own memory. OpenCL allows no two buffers over the same.
func (s *State) canZeroCopy(ports []backend.Port, i int) bool {
	span := func(host []byte) (start, end uintptr) {
		start = uintptr(unsafe.Pointer(unsafe.SliceData(host)))
		return start, start + uintptr(len(host))
	}
	start, end := span(ports[i].Host)
	suitable := end-start >= MinZeroCopyBytes && int(end-start) <= s.MaxAllocation() && start%bufferAlignment == 0
	overlaps := func(other backend.Port) bool {
		otherStart, otherEnd := span(other.Host)
		return start < otherEnd && otherStart < end
	}
	return s.CL.UnifiedMemory && suitable && !slices.ContainsFunc(ports[:i], overlaps)
}

func (s *State) wrapHostMemory(p *port, host []byte, input bool) error {
	flags := opencl.ReadWrite
	if input {
		flags = opencl.ReadOnly
	}
	buffer, err := s.Context.WrapMemory(flags, host)
	if err != nil {
		return err
	}

	if p.wrapped == nil {
		p.wrapped = new(opencl.Buffer)
	}
	*p.wrapped = *buffer // the copy keeps buffer off the heap, so that a warm run allocates nothing
	p.current = p.wrapped
	p.wraps++
	s.stale = true
	return nil
}

// releaseHostMemory gives the caller's memory back, once no command uses it.
func (s *State) releaseHostMemory() (err error) {
	for i := range s.ports {
		err = errors.Join(err, s.ports[i].wrapped.Close())
	}
	return err
}

func (s *State) reservePort(p *port, size int) (err error) {
	if err := p.own.reserve(s.Engine, size); err != nil || s.CL.UnifiedMemory || size <= len(p.staged) {
		return err
	}
	if err := p.unstage(s.queue); err != nil {
		return err
	}
	if p.staging, err = s.Context.NewBuffer(opencl.ReadWrite|opencl.HostVisible, p.own.Size()); err == nil {
		p.staged, err = s.queue.Map(p.staging, opencl.MapReadWrite, 0, p.own.Size())
	}
	return err
}

// upload starts to bring an input to the device. One that earlier steps do not need travels while they run.
func (s *State) upload(queue *opencl.Queue, input int, host []byte) (err error) {
	p := &s.ports[input]
	switch {
	case p.misaligned != nil:
		return queue.Copy(p.current, 0, p.misaligned, 0, s.program.Ports[input], nil)
	case p.current != p.own.Buffer:
		return nil
	case p.staged == nil:
		return queue.StartWrite(p.current, 0, host, nil)
	case p.firstStep == 0 || len(host) < minOverlappedBytes:
		return s.stage(queue, p, host)
	case s.uploading == nil:
		if s.uploading, err = s.newQueue(); err != nil {
			return err
		}
	}

	if err := errors.Join(queue.Flush(), s.stage(s.uploading, p, host), s.uploading.Marker(&s.uploaded)); err != nil {
		return err
	}
	return queue.After(&s.uploaded)
}

func (s *State) stage(queue *opencl.Queue, p *port, host []byte) error {
	s.copier.start(p.staged, host)
	defer s.copier.wait()
	for at := 0; at < len(host); {
		end := min(len(host), at+uploadChunk)
		s.copier.copyUntil(end)
		if err := queue.StartWrite(p.current, at, p.staged[at:end], nil); err != nil {
			return err
		}
		if err := queue.Flush(); err != nil {
			return err
		}
		at = end
	}
	return nil
}

// download waits for the run to end and for its outputs to be in their ports.
func (s *State) download(queue *opencl.Queue, ports []backend.Port) error {
	copied := func(i int) bool {
		return s.program.Ports[i] > 0 && ports[i].Resident == nil && s.ports[i].current == s.ports[i].own.Buffer
	}
	for i := s.program.Inputs; i < len(ports); i++ {
		var err error
		p, host := &s.ports[i], ports[i].Host
		switch {
		case p.misaligned != nil:
			err = queue.Copy(p.misaligned, 0, p.current, 0, s.program.Ports[i], nil)
		case copied(i) && p.staged != nil:
			err = queue.StartRead(p.current, 0, p.staged[:len(host)], nil)
		case copied(i):
			err = queue.StartRead(p.current, 0, host, nil)
		case s.program.Ports[i] > 0 && p.current == p.wrapped: // mapping is what brings the host's view up to date
			if host, err = queue.Map(p.wrapped, opencl.MapRead, 0, len(host)); err == nil {
				err = queue.Unmap(p.wrapped, host, nil)
			}
		}
		if err != nil {
			return err
		}
	}

	if err := queue.Finish(); err != nil {
		return err
	}
	for i := s.program.Inputs; i < len(ports); i++ {
		host, staged := ports[i].Host, s.ports[i].staged
		if copied(i) && staged != nil {
			s.copier.start(host, staged)
			s.copier.copyUntil(len(host))
			s.copier.wait()
		}
	}

	if s.uploading != nil {
		return s.uploading.Finish() // it has nothing left to do, but learns so only now
	}
	return nil
}

func (p *port) unstage(queue *opencl.Queue) (err error) {
	if p.staged != nil {
		err = queue.Unmap(p.staging, p.staged, nil)
	}
	err = errors.Join(err, p.staging.Close())
	p.staging, p.staged = nil, nil
	return err
}

func (p *port) close(queue *opencl.Queue) error { return errors.Join(p.unstage(queue), p.own.Close()) }
