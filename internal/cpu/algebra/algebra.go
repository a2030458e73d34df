// Package algebra has the CPU's linear algebra other than that of float32 and quantised networks.
//
//	products.go     matrix products and convolutions of float64 and of integers, and squared distances
//	determinant.go  determinants
package algebra
