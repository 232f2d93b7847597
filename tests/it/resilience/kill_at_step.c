// Preloaded into the host, it kills the process before its Nth flush or rename. KILL_AT_STEP gives N.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int steps;

static void step(void) {
    if (++steps == atoi(getenv("KILL_AT_STEP"))) raise(SIGKILL);
}

int fsync(int descriptor) {
    step();
    return syscall(SYS_fsync, descriptor);
}

int fdatasync(int descriptor) { return fsync(descriptor); }

int syncfs(int descriptor) {
    step();
    return syscall(SYS_syncfs, descriptor);
}

int rename(const char *from, const char *to) {
    step();
    return syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}
