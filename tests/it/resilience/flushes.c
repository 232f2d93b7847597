// Preloaded into the host, it tells on stderr of each flush that has ended.
#define _GNU_SOURCE
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int told(const char *what, int descriptor, int result) {
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    dprintf(2, "%s\t%s\n", what, path);
    return result;
}

int fsync(int descriptor) { return told("flush", descriptor, syscall(SYS_fsync, descriptor)); }

int fdatasync(int descriptor) { return fsync(descriptor); }

int syncfs(int descriptor) { return told("flush all", descriptor, syscall(SYS_syncfs, descriptor)); }
