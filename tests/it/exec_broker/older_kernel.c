/* Preloaded into the broker: hides each version of Landlock after $LANDLOCK_ABI and, unless that is 0, user namespaces.
 * With version 3 it also refuses pidfd_getfd, as Docker does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { ARGUMENTS = 6, ASK_VERSION = 1 };

long syscall(long number, ...) {
    long given[ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int index = 0; index < ARGUMENTS; index++) {
        given[index] = va_arg(list, long);
    }
    va_end(list);

    long newest = atol(getenv("LANDLOCK_ABI"));
    if (newest > 0 && number == SYS_clone && (given[0] & CLONE_NEWUSER)) {
        errno = EPERM;
        return -1;
    }
    if (newest == 3 && number == SYS_pidfd_getfd) {
        errno = EPERM;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long result = real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
    if (number == SYS_landlock_create_ruleset && (int)given[2] == ASK_VERSION) {
        return result > newest ? newest : result;
    }
    return result;
}
