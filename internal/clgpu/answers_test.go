package clgpu

import (
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/testing/suite"
)

func TestAnswers(t *testing.T) {
	suite.Answers(t, anylane.On(backend.NewDevice[anylane.Device](newDriver(t, mainDevice(t), sharedCache()))))
}

func TestFormats(t *testing.T) {
	suite.Formats(t, anylane.On(backend.NewDevice[anylane.Device](newDriver(t, mainDevice(t), sharedCache()))))
}

func TestVariables(t *testing.T) {
	suite.Variables(t, anylane.On(backend.NewDevice[anylane.Device](newDriver(t, mainDevice(t), sharedCache()))))
}
