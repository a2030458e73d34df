// Package graph builds a model in code, from the operators that model files are lowered to, so that a matrix product or
// a convolution runs on the fastest hardware at hand with no model file.
//
//	g := graph.New()
//	x := g.Input("x", tensor.Float32, g.Dim("n"), 224, 224, 3)
//	g.Output("y", g.Relu(g.Conv2D(x, g.Const(weights), graph.Stride(2))))
//	model, err := anylane.Compile(g, anylane.On(device))
//
// Write each step by itself. Compiling folds constants and batch norms, fuses biases, activations and element-wise
// chains into the layer before them, and removes most transposes, slices and concatenations.
//
// # Operators
//
//	Convolution   Conv2D Conv3D DepthwiseConv2D ConvTranspose2D QuantisedConv2D
//	Products      MatMul Gemm QuantisedMatMul
//	Pooling       MaxPool2D MaxPool3D AveragePool2D AveragePool3D L2Pool2D
//	              MaxPoolIndices2D MaxUnpool2D
//	Activations   Relu LeakyRelu PRelu Clamp Elu Sigmoid HardSigmoid Tanh Silu HardSwish
//	              Gelu GeluTanh Softplus Mish Softmax LogSoftmax
//	Norms         BatchNorm LayerNorm RMSNorm GroupNorm InstanceNorm L2Norm LocalResponseNorm
//	Arithmetic    Add Sub Mul Div Mod Pow Max Min Abs Neg Sign Floor Ceil Round
//	              Sqrt Exp Log Sin Cos Erf
//	Logic         Equal NotEqual Less LessEqual Greater GreaterEqual IsNaN Not And Or Xor Where
//	              ShiftLeft ShiftRight
//	Reductions    Sum Mean Product Largest Smallest ArgMax ArgMin TopK CumSum
//	Recurrence    RNN GRU LSTM
//	Types         Cast Quantise Dequantise
//	Shape         Reshape Squeeze Unsqueeze Transpose Expand Tile Concat Stack Split
//	              Slice StridedSlice Reverse Pad Gather Scatter Range
//	              DepthToSpace SpaceToDepth SpaceToBatch BatchToSpace ChannelShuffle
//	Images        Resize Rescale CropAndResize RoiAlign RoiPool NonMaxSuppression
//	Signals       FFT InverseFFT RealFFT InverseRealFFT
//	Other graphs  Call
//
// # Conventions
//
// Images are channels-last: [batch, height, width, channels]. An axis below zero counts from the end. Element-wise
// operators broadcast as NumPy does. Operands have one type, and nothing is converted unasked; integer arithmetic wraps
// round. A dimension from [Graph.Dim] may differ from run to run.
//
// # Mistakes
//
// No method returns an error or panics. The first mistake is kept, with the name and the line of the call that made it,
// and comes back from anylane.Validate and anylane.Compile:
//
//	MatMul at main.go:21: cannot multiply [? 3] by [2 2]: 3 columns but 2 rows
//
// A mistake that depends on a dimension from Dim is an error of the run, with the same line and cause.
//
// A graph is for one goroutine while it is being built. After that it may be compiled any number of times, also at once.
package graph

// graph.go has Graph, Value and the helpers through which every operator reaches package bridge. window.go has the
// options of convolutions and pools. Each other file holds one family of operators, and is named for it.
