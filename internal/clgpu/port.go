package clgpu

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/opencl"
)

const (
	// uploadPiece is how much is staged before its transfer starts, so that staging the next piece overlaps with it.
	// Each piece costs a command, in the time of which the bus moves half a megabyte.
	uploadPiece = 2 << 20
	// leastOverlapped is the smallest upload that is worth the events of a second queue.
	leastOverlapped = 64 << 10
	// leastLent is the smallest port that kernels use where it lies. Less is copied sooner than a buffer is made.
	leastLent = 32 << 10
)

// A port is a state's side of a backend.Port.
type port struct {
	current   *opencl.Buffer // what kernels use in this run
	own       room
	firstStep int // of an input
	// lent is the caller's own memory, on a device that can reach it. It is open only during a run, since the caller
	// may then do anything with that memory; loans counts the runs, each of which makes it another buffer to the
	// driver.
	lent  *opencl.Buffer
	loans int32
	// staging is page-locked memory, which a device with memory of its own can reach without the driver's help. It
	// stays mapped as staged.
	staging *opencl.Buffer
	staged  []byte
}

// connect finds the allocation behind each port.
func (s *state) connect(ports []backend.Port) error {
	for i, size := range s.program.Ports {
		p := &s.ports[i]
		before := p.current
		switch {
		case size == 0:
		case ports[i].Resident != nil:
			p.current = ports[i].Resident.(*memory).buffer
		case s.canLend(ports, i):
			if err := s.lend(p, ports[i].Host, i < s.program.Inputs); err != nil {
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

// canLend reports whether kernels can work in a port's own memory. OpenCL allows no two buffers over the same.
func (s *state) canLend(ports []backend.Port, i int) bool {
	span := func(host []byte) (start, end uintptr) {
		start = uintptr(unsafe.Pointer(unsafe.SliceData(host)))
		return start, start + uintptr(len(host))
	}
	start, end := span(ports[i].Host)
	return s.device.UnifiedMemory && end-start >= leastLent && int(end-start) <= s.largestBuffer() &&
		start%bufferAlignment == 0 && !slices.ContainsFunc(ports[:i], func(other backend.Port) bool {
		otherStart, otherEnd := span(other.Host)
		return start < otherEnd && otherStart < end
	})
}

func (s *state) lend(p *port, host []byte, input bool) error {
	flags := [...]opencl.MemoryFlags{opencl.ReadWrite, opencl.ReadOnly}[flag(input)]
	buffer, err := s.context.WrapMemory(flags, host)
	if err != nil {
		return err
	}
	if p.lent == nil {
		p.lent = new(opencl.Buffer)
	}
	*p.lent = *buffer // the copy keeps buffer off the heap, so that a warm run allocates nothing
	p.current, p.loans, s.stale = p.lent, p.loans+1, true
	return nil
}

// endLoans gives the caller's memory back, once no command uses it.
func (s *state) endLoans() (err error) {
	for i := range s.ports {
		err = errors.Join(err, s.ports[i].lent.Close())
	}
	return err
}

func (s *state) reservePort(p *port, size int) (err error) {
	if err := p.own.reserve(s.engine, size); err != nil || s.device.UnifiedMemory || size <= len(p.staged) {
		return err
	}
	if err := p.unstage(s.queue); err != nil {
		return err
	}
	if p.staging, err = s.context.NewBuffer(opencl.ReadWrite|opencl.HostVisible, p.own.Size()); err == nil {
		p.staged, err = s.queue.Map(p.staging, opencl.MapReadWrite, 0, p.own.Size())
	}
	return err
}

// upload starts to bring an input to the device. One that earlier steps do not need travels while they run.
func (s *state) upload(queue *opencl.Queue, p *port, host []byte) (err error) {
	switch {
	case p.current != p.own.Buffer:
		return nil
	case p.staged == nil:
		return queue.StartWrite(p.current, 0, host, nil)
	case p.firstStep == 0 || len(host) < leastOverlapped:
		return s.stage(queue, p, host)
	case s.uploading == nil:
		if s.uploading, err = s.context.NewQueue(); err != nil {
			return err
		}
	}
	if err := errors.Join(queue.Flush(), s.stage(s.uploading, p, host), s.uploading.Marker(&s.uploaded)); err != nil {
		return err
	}
	return queue.After(&s.uploaded)
}

func (s *state) stage(queue *opencl.Queue, p *port, host []byte) error {
	s.copier.start(p.staged, host)
	defer s.copier.end()
	for at := 0; at < len(host); {
		end := min(len(host), at+uploadPiece)
		s.copier.reach(end)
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
func (s *state) download(queue *opencl.Queue, ports []backend.Port) error {
	copied := func(i int) bool { return s.program.Ports[i] > 0 && s.ports[i].current == s.ports[i].own.Buffer }
	for i := s.program.Inputs; i < len(ports); i++ {
		var err error
		switch p, host := &s.ports[i], ports[i].Host; {
		case copied(i) && p.staged != nil:
			err = queue.StartRead(p.current, 0, p.staged[:len(host)], nil)
		case copied(i):
			err = queue.StartRead(p.current, 0, host, nil)
		case s.program.Ports[i] > 0 && p.current == p.lent: // mapping is what brings the host's view up to date
			if host, err = queue.Map(p.lent, opencl.MapRead, 0, len(host)); err == nil {
				err = queue.Unmap(p.lent, host, nil)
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
		if host, staged := ports[i].Host, s.ports[i].staged; copied(i) && staged != nil {
			s.copier.start(host, staged)
			s.copier.reach(len(host))
			s.copier.end()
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
