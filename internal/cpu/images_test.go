package cpu_test

import (
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/testing/suite"
)

func TestImages(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.Images(t, 7, on) })
}
