package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A Stream carries outputs of one run into inputs of the next, such as a KV cache or a recurrent state. It belongs to
// one goroutine.
type Stream struct {
	model    *Model
	byInput  []*carriedValue // nil for an input or output that is not carried
	byOutput []*carriedValue
	onDevice bool
	isClosed bool
	lost     error // why it carries less than it did, after Model.HandOver

	mutex sync.Mutex // keeps a sweep from the tensors while they are in use
	use   highWaterMark
}

// A carriedValue is double-buffered, since a run reads current while it writes next. A run that fails leaves current as
// it was. For a KV cache that grows in place, both are in one buffer.
type carriedValue struct {
	input, output int // of the model's graph
	current, next stageTensor
	hasValue      bool // some run has succeeded
	isKept        bool // this run has left current as it is
}

func newCarriedValue(input, output int) *carriedValue {
	empty := stageTensor{keepOnDevice: true, isCarried: true}
	return &carriedValue{input: input, output: output, current: empty, next: empty}
}

// NewStream returns a stream that feeds each output that is a key of carry into the input that is its value. It carries
// the model's variables too.
func (m *Model) NewStream(carry map[string]string) (*Stream, error) {
	s := m.emptyStream()
	s.carryVariables()
	for _, output := range slices.Sorted(maps.Keys(carry)) {
		from, to := portIndex(m.Outputs, output), portIndex(m.Inputs, carry[output])
		switch {
		case from < 0:
			return nil, fmt.Errorf("the model has no output %q", output)
		case to < 0:
			return nil, fmt.Errorf("the model has no input %q", carry[output])
		case s.byInput[to] != nil:
			return nil, fmt.Errorf("two outputs are carried into input %q", carry[output])
		case m.Outputs[from].Type != m.Inputs[to].Type:
			return nil, fmt.Errorf("output %q is %v, but input %q is %v",
				output, m.Outputs[from].Type, carry[output], m.Inputs[to].Type)
		}
		s.carry(newCarriedValue(to, from))
	}
	if err := m.register(s); err != nil {
		return nil, err
	}
	return s, nil
}

func (m *Model) emptyStream() *Stream {
	return &Stream{
		model:    m,
		byInput:  make([]*carriedValue, len(m.Inputs)+len(m.variables)),
		byOutput: make([]*carriedValue, len(m.Outputs)+len(m.variables)),
	}
}

func (s *Stream) carry(c *carriedValue) { s.byInput[c.input], s.byOutput[c.output] = c, c }

// register makes a new stream known to the model, unless that is closed.
func (m *Model) register(s *Stream) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.streams == nil {
		return ErrClosed
	}
	// The model has to release a stream's memory on a device, or to hand it over. Other streams can simply be dropped.
	s.onDevice = m.HoldsDeviceMemory() || m.isTraced
	if s.onDevice {
		m.streams[s] = true
	}
	return nil
}

func portIndex(ports []ir.Port, name string) int {
	return slices.IndexFunc(ports, func(p ir.Port) bool { return p.Name == name })
}

// input returns what is carried into an input, or nil. Like output and advance, it accepts a nil stream.
func (s *Stream) input(i int) *stageTensor {
	if s == nil || s.byInput[i] == nil || !s.byInput[i].hasValue {
		return nil
	}
	return &s.byInput[i].current
}

// output returns where a run writes an output that is carried, or nil.
func (s *Stream) output(i int) *stageTensor {
	if s == nil || s.byOutput[i] == nil {
		return nil
	}
	return &s.byOutput[i].next
}

// keepForPlaceholders goes on carrying what a run was given, for each output that it has left as a placeholder.
func (s *Stream) keepForPlaceholders(given []*stageTensor) error {
	if s == nil {
		return nil
	}
	for i, c := range s.byOutput {
		if c == nil || !s.model.mayBePlaceholder[i] {
			continue
		}
		_, shape := c.next.typeAndShape()
		c.isKept = isPlaceholder(shape) && given[c.input] == &c.current
		if isPlaceholder(shape) && !c.isKept {
			if err := c.next.assign(given[c.input]); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance makes the outputs of a run that has succeeded the inputs of the next.
func (s *Stream) advance() {
	if s == nil {
		return
	}
	for _, c := range s.byOutput {
		if c != nil && !c.isKept {
			c.current, c.next = c.next, c.current
			c.hasValue = true
		}
	}
	s.lost = nil
}

// minSweptBytes is the bytes of the smallest stream that is swept. A server may have many thousands that are smaller.
const minSweptBytes = 16 << 10

// finishRun notes what a run has needed, and unlocks the stream.
func (s *Stream) finishRun() {
	defer s.mutex.Unlock()
	bytes := 0.0
	for _, c := range s.byOutput {
		if c != nil {
			c.dropStaleCache()
			bytes += float64(c.current.sizeWithSpareRows()) + float64(c.next.sizeWithSpareRows())
		}
	}

	if s.use.held < minSweptBytes && bytes >= minSweptBytes {
		s.setSwept(true)
	}
	s.use.note(bytes)
	s.trim(s.model.sweeps.Load())
}

// dropStaleCache frees the KV cache that the last run read or failed to write, unless it is a second buffer like the current
// one. That serves a stream which starts afresh in each run, or cannot append in place.
func (c *carriedValue) dropStaleCache() {
	spare, current := c.next.cache, c.current.cache
	if spare != nil && (spare.isShared() || current == nil || spare.cacheLayout != current.cacheLayout) {
		_ = c.next.dropCache() // the run has had its result
	}
}

// setSwept adds the stream to those that the model sweeps, or removes it.
func (s *Stream) setSwept(on bool) {
	m := s.model
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !on {
		delete(m.sweptStreams, weak.Make(s))
		return
	}

	if m.sweptStreams == nil {
		m.sweptStreams = map[weak.Pointer[Stream]]bool{}
	}
	m.sweptStreams[weak.Make(s)] = true
	if !m.isSweeping {
		m.startSweeping(0)
	}
}

// trim leaves the stream only what it carries, if its runs have not needed the rest for idleSweeps. It needs the mutex.
func (s *Stream) trim(now uint64) {
	if s.use.held < minSweptBytes || !s.use.expired(now) {
		return
	}
	for _, c := range s.byOutput {
		if c != nil {
			_ = c.next.release() // there may be no caller to tell
			c.next.host = nil
			c.current.shrink()
		}
	}
	s.stopTracking(scavengeDelay)
}

func (s *Stream) stopTracking(delay time.Duration) {
	s.setSwept(false)
	pages.ScavengeAfter(delay, s.use.held)
	s.use = highWaterMark{}
}

// Carried returns a copy of what the next run of one of the model's streams will get for an input or a variable.
func (m *Model) Carried(ctx context.Context, s *Stream, input string) (*tensor.Tensor, error) {
	if err := m.beginRun(ctx); err != nil {
		return nil, err
	}
	defer m.endRun()
	s.mutex.Lock()
	defer s.mutex.Unlock()

	err := fmt.Errorf("%w %q", ErrNotCarried, input)
	for i, c := range s.byInput {
		switch v := m.variableAt(i); {
		case c == nil || m.inputPort(i).Name != input:
		case v != nil && c.hasValue:
			return copyOfVariable(v, &c.current)
		case v != nil && s.lost == nil:
			return copyOfVariable(v, &stageTensor{host: v.Initial})
		case c.hasValue:
			return c.current.clone()
		default:
			err = s.notCarriedError(input)
		}
	}
	return nil, err
}

// ErrNotCarried is in the error of Carried for a name that is neither a carried input nor a variable.
var ErrNotCarried = errors.New("the stream does not carry an input or a variable named")

// inputPort describes an input of the graph.
func (m *Model) inputPort(input int) *ir.Port {
	if v := m.variableAt(input); v != nil {
		return &v.Port
	}
	return &m.Inputs[input]
}

func (s *Stream) notCarriedError(input string) error {
	return cmp.Or(s.lost, fmt.Errorf("nothing has been carried into input %q", input))
}

// HoldsDeviceMemory reports whether the stream may have anything that the garbage collector cannot free.
func (s *Stream) HoldsDeviceMemory() bool { return s.onDevice }

// Abandon is Close for a stream that has been dropped.
func (s *Stream) Abandon() { _ = s.Close() }

// Close releases what the stream carries.
func (s *Stream) Close() (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.isClosed = true
	for _, c := range s.byOutput {
		if c != nil {
			err = errors.Join(err, c.current.release(), c.next.release())
			c.current.host, c.next.host = nil, nil
		}
	}
	if s.use.held >= minSweptBytes {
		s.stopTracking(idleTime)
	}

	// Only now may the model close its engines without waiting for this stream.
	s.model.mutex.Lock()
	defer s.model.mutex.Unlock()
	delete(s.model.streams, s)
	return err
}
