//go:build !noasm

#include "textflag.h"

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	WORD $0xe320f001 // yield, which does nothing on a core before ARMv6K
	RET
