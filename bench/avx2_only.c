// Hides AVX-512, AVX-VNNI and AMX from the program that preloads it, so that a peer picks the kernels that it has for
// AVX2. Linux makes CPUID fault on request, where /proc/cpuinfo lists cpuid_fault, and the handler gives the answer.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { EXTENDED_FEATURES = 7 };

static const unsigned char cpuid_opcode[] = {0x0f, 0xa2};

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *info, void *context) {
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	if (info->si_code != SI_KERNEL || memcmp((void *)registers[REG_RIP], cpuid_opcode, sizeof cpuid_opcode)) {
		signal(number, SIG_DFL); // a real fault, which comes again
		return;
	}

	unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
	allow_cpuid(1);
	__cpuid_count(leaf, subleaf, a, b, c, d);
	allow_cpuid(0);
	if (leaf == EXTENDED_FEATURES && subleaf == 0) {
		b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
		c &= ~(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ);
		d &= ~(bit_AVX512FP16 | bit_AMX_BF16 | bit_AMX_TILE | bit_AMX_INT8);
	} else if (leaf == EXTENDED_FEATURES) {
		a = b = c = d = 0;
	}

	registers[REG_RAX] = a;
	registers[REG_RBX] = b;
	registers[REG_RCX] = c;
	registers[REG_RDX] = d;
	registers[REG_RIP] += sizeof cpuid_opcode;
}

__attribute__((constructor)) static void start(void) {
	unsetenv("LD_PRELOAD"); // a child, such as anylane, has its own handler
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
	if (allow_cpuid(0)) {
		perror("this processor or kernel cannot make CPUID fault");
		exit(1);
	}
}
