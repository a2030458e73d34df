package plan

import "weak"

// Sweeping returns the models whose timer is running.
func Sweeping() map[*Model]bool {
	models := map[*Model]bool{}
	for key := range sweeping.Range {
		models[key.(weak.Pointer[Model]).Value()] = true
	}
	return models
}

// Sweeps returns how many times the model's timer has fired.
func (m *Model) Sweeps() uint64 { return m.sweeps.Load() }
