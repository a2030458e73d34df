package ir

// A Summary is what a file says of itself, whether or not the model can run.
type Summary struct {
	Producer  string
	IRVersion int64
	Opsets    map[string]int64 // the version of each domain; ONNX's default one is "ai.onnx"
	// Operators counts the nodes of each kind, in nested graphs and functions too. A kind outside the default domain
	// is named as in "com.microsoft.Gelu".
	Operators      map[string]int
	Parameters     int64 // the elements in initialisers and constant nodes
	ParameterBytes int64
	// Inputs and Outputs are as declared. The Type is zero for what a tensor cannot hold.
	Inputs, Outputs []Port
	// State lists the variables that the model keeps from one run to the next.
	State      []Port
	Signatures []Signature
	Metadata   map[string]string // as in Model
}

// A Signature is a named entry point of a TFLite file.
type Signature struct {
	Name            string
	Inputs, Outputs []Port
}
