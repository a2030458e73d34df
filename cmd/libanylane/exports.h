/* cgo has no way to write const. With these names, what it declares for each export must match anylane.h. */
#include <stdlib.h>
#include <string.h>

#include "anylane.h"

typedef const char const_char;
typedef const void const_void;
typedef const anylane_options const_options;
typedef const anylane_tensor const_tensor;
typedef const anylane_carry const_carry;
typedef const anylane_conversion const_conversion;
typedef const anylane_frame const_frame;
