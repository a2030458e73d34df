// A plugin for qemu-user 7.2 that counts the guest's instructions. Its one argument is marks=PATH. Each time that the guest
// calls getppid, which no engine does by itself, that file gets a line: the count so far of the calling thread, and of all.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// Version 1 of the interface in qemu's include/qemu/qemu-plugin.h, which Debian does not package.
int qemu_plugin_version = 1;
typedef uint64_t plugin_id;
struct block;
struct qemu_info {
	const char *target; // the other fields are not needed
};
typedef void on_translation(plugin_id, struct block *);
typedef void on_execution(unsigned thread, void *data);
typedef void on_syscall(plugin_id, unsigned thread, int64_t number); // the call's arguments follow
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, on_translation *);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, on_execution *, int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(plugin_id, on_syscall *);
size_t qemu_plugin_tb_n_insns(const struct block *);

enum { GETPPID_ARM = 64, GETPPID_AARCH64 = 173 };

enum { THREADS = 1024 }; // far more than a guest has
static uint64_t executed[THREADS];

static int64_t marker;
static FILE *marks;

static void execute(unsigned thread, void *length) { executed[thread % THREADS] += (uintptr_t)length; }

static void translate(plugin_id id, struct block *block) {
	qemu_plugin_register_vcpu_tb_exec_cb(block, execute, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void mark(plugin_id id, unsigned thread, int64_t number) {
	if (number != marker) return;

	uint64_t total = 0;
	for (int i = 0; i < THREADS; i++) total += executed[i];
	fprintf(marks, "%" PRIu64 " %" PRIu64 "\n", executed[thread % THREADS], total);
	fflush(marks);
}

int qemu_plugin_install(plugin_id id, const struct qemu_info *info, int argc, char **argv) {
	const char option[] = "marks=";
	if (argc != 1 || strncmp(argv[0], option, strlen(option))) return 1;
	marks = fopen(argv[0] + strlen(option), "w");
	if (!marks) return 1;

	marker = strcmp(info->target, "arm") ? GETPPID_AARCH64 : GETPPID_ARM;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	qemu_plugin_register_vcpu_syscall_cb(id, mark);
	return 0;
}
