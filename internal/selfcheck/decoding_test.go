//go:build linux && amd64 && !noopencl

package selfcheck_test

import (
	"fmt"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/testing/faulty"
	"github.com/anylane/anylane/internal/testing/suite"
)

// The check runs on made-up inputs too, none of which may stay in a KV cache.
func TestASoundGPUDecodes(t *testing.T) {
	on := newPhone(t).start("gpu", faulty.None, 0)
	suite.Decoding(t, func(name string) bool { return name == "counts" }, 3e-3, on, anylane.Precision(anylane.Mixed))
}

// decodeOn reads a prompt and three tokens, and calls a function before the first token.
func decodeOn(t *testing.T, afterPrompt func(), options ...anylane.Option) (out anylane.Tensors, device string, err error) {
	d := suite.NewDecoder(suite.DecoderForms["counts"])
	model := d.Compile(t, options...)
	stream := must(model.NewStream(suite.DecoderCarry))
	must(stream.Run(t.Context(), d.EmptyPast(d.Step(0, 40, false))))
	afterPrompt()
	for length := 40; length < 43 && err == nil; length++ {
		out, err = stream.Run(t.Context(), d.Step(length, 1, false))
	}
	return out, model.Device(), err
}

func TestAKVCacheMovesToTheCPU(t *testing.T) {
	want, _, err := decodeOn(t, func() {})
	check(t, err)
	for _, launch := range []int{1, 4} {
		t.Run(fmt.Sprint(launch), func(t *testing.T) {
			p := newPhone(t)
			got, device, err := decodeOn(t, func() { p.set(faulty.Fail, launch) }, p.start("auto", faulty.None, 0))
			check(t, err)
			check(t, suite.Compare(got["y"], want["y"], 1e-4))
			says(t, device, "CPU")
		})
	}
}
