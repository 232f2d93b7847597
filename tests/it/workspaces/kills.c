// Kills the process as it is about to make its KILL_AT-th change to a folder or flush of a file.
// Rust makes some of these calls itself, so a seccomp filter counts them, where no wrapper could.
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

static _Atomic int listener = -1;

static void *count(void *unused) {
    while (listener < 0) usleep(100);
    for (long left = atol(getenv("KILL_AT"));;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) continue;
        if (--left == 0) kill(getpid(), SIGKILL);
        struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    return unused;
}

__attribute__((constructor)) static void install(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        COUNT(SYS_fsync),   COUNT(SYS_renameat2), COUNT(SYS_unlinkat), COUNT(SYS_mkdirat), COUNT(SYS_fchmod),
#ifdef SYS_rename
        COUNT(SYS_rename),  COUNT(SYS_renameat),
#endif
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    pthread_t counter;
    pthread_create(&counter, NULL, count, NULL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    if (listener < 0) _exit(99);
}
