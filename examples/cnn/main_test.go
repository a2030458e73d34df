package main

func Example() {
	main()
	// Output:
	// image 0: 94% across, 6% down
	// image 1: 6% across, 94% down
}
