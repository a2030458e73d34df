package tflite

import (
	"maps"
	"sync"
)

// A table of operators has the function that lowers each, by its name in the schema or its custom name.
type lowerings map[string]func(*node)

// A family is the operators of one file.
type family struct {
	title string
	table lowerings
}

func families() []family {
	return []family{
		convolutions(), products(), arithmetic(), activations(), reductions(), movements(), slicing(), shapes(),
		scatters(), resizes(), signals(), recurrents(), detections(), randoms(), stableHLO(), controlFlow(), resourceVariables(),
	}
}

var operators = sync.OnceValue(func() lowerings {
	all := lowerings{}
	for _, f := range families() {
		maps.Copy(all, f.table)
	}
	return all
})
