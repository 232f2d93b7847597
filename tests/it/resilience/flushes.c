// Preloaded into the host, it tells of each flush on stderr.
#define _GNU_SOURCE
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *path_of(int descriptor, char *path) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return path;
}

int fsync(int descriptor) {
    char path[PATH_MAX];
    dprintf(2, "flush\t%s\n", path_of(descriptor, path));
    return syscall(SYS_fsync, descriptor);
}

int fdatasync(int descriptor) { return fsync(descriptor); }

int syncfs(int descriptor) {
    char path[PATH_MAX];
    dprintf(2, "flush all\t%s\n", path_of(descriptor, path));
    return syscall(SYS_syncfs, descriptor);
}
