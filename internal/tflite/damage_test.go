package tflite_test

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/tflite"
)

func TestUnsupportedOperatorsAreListedTogether(t *testing.T) {
	_, err := anylane.LoadBytes(recorded("file")["unsupported"]["file"].Bytes())
	refusal, ok := errors.AsType[*anylane.UnsupportedError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	var got []string
	for _, n := range refusal.Nodes {
		got = append(got, n.Operator+": "+n.Reason)
	}
	want := []string{
		"input: the type string is not supported",
		"LSH_PROJECTION: this operator is not supported", "LSH_PROJECTION: this operator is not supported",
		"FlexErf: this operator is not supported", "SPACE_TO_BATCH_ND: input 1 must be a constant",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestValidFilesAreUnsupportedAndNotCorrupt(t *testing.T) {
	cases := recorded("refused")
	if len(cases) == 0 {
		t.Fatal("no case is recorded")
	}
	for reason, c := range cases {
		_, err := anylane.LoadBytes(c["refused"].Bytes())
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want a refusal with %q", err, reason)
		}
		if _, err := tflite.Describe(c["refused"].Bytes(), ir.Limits{}); err != nil {
			t.Errorf("%s: %v", reason, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	files := recorded("file")
	for name, want := range map[string]string{
		"short weights": `operator 0 (ADD): tensor "t1": float32[2 4] needs 32 bytes, got 24`,
		"no buffer":     "corrupt: tensor 1: it uses buffer 9 of 2",
		"no data":       `tensor "t1" has no data, and no earlier operator makes it`,
		"no input":      "operator 0 (CONV_2D): input 1 is missing",
		"endless":       "graphs are nested 65 or more deep",
		"nested": `cannot run:
  SKIP_GRAM (node "t1"): this operator is not supported`,
		"wrong shape":    "[2 3] and [4]",
		"bad scale":      `tensor "t0" has a scale of NaN`,
		"bad zero point": `tensor "t0" has a zero point that is not int8`,
	} {
		if _, err := anylane.LoadBytes(files[name]["file"].Bytes()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestATruncatedFileSaysSo(t *testing.T) {
	said := regexp.MustCompile(`truncated or corrupt: .* needs \d+ bytes at \d+, but the file ends at \d+|cut short`)
	for _, name := range []string{"resnet8-int8", "mobilenet-v2-uint8"} {
		data := must(os.ReadFile(testenv.Shared(t, "models", name, "model.tflite")))
		if archive := bytes.Index(data, []byte("PK\x03\x04")); archive > 0 {
			data = data[:archive] // labels, which follow the model and are no part of it
		}
		for length := 1; length < len(data); length += 1 + min(length, len(data)-length)/2 {
			if _, err := anylane.LoadBytes(data[:length]); err == nil || !said.MatchString(err.Error()) {
				t.Errorf("%s cut to %d of %d bytes: got %v", name, length, len(data), err)
			}
		}
	}
}

// importAndRun reads a file with nothing in the way that would turn a panic into an error, and then runs it.
func importAndRun(t *testing.T, data []byte) {
	before := slices.Clone(data)
	_, unreadable := tflite.Describe(data, ir.Limits{})
	if _, err := tflite.Import(ir.Load{}, data, ir.Limits{}); err == nil {
		if unreadable != nil {
			t.Errorf("Describe fails where Import does not: %v", unreadable)
		}
		suite.RunAnyBytes(t, data)
	}
	if !slices.Equal(data, before) {
		t.Error("the file has changed")
	}
}

// validFiles returns the recorded models by name, with and without variables.
func validFiles(t testing.TB) map[string][]byte {
	files := map[string][]byte{}
	for name, c := range recorded("model") {
		files[name] = c["model"].Bytes()
	}
	for name, m := range suite.ReadStatefulModels(t) {
		files["variables-"+name] = m.File
	}
	for name, c := range recurrentCases("model") {
		files["recurrent-"+name] = c["model"].Bytes()
	}
	return files
}

func TestDamageNeverPanics(t *testing.T) {
	rounds := 60
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		rounds = 3000
	}
	cases, random := validFiles(t), rand.New(rand.NewPCG(1, 1))
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			for range rounds {
				data := slices.Clone(cases[name])
				for range 1 + random.IntN(2) {
					// Most fields are small numbers of four bytes.
					at := random.IntN(len(data))
					words := [][]byte{{byte(random.IntN(8)), 0, 0, 0}, {255, 255, 255, 255}, {255, 255, 255, 127}}
					if choice := random.IntN(2 * len(words)); choice < len(words) {
						copy(data[at&^3:], words[choice])
					} else {
						data[at] ^= 1 << random.IntN(8)
					}
				}
				importAndRun(t, data)
			}
		})
	}
}

func FuzzImport(f *testing.F) {
	for _, file := range validFiles(f) {
		f.Add(file)
	}
	f.Fuzz(importAndRun)
}
