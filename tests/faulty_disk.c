/* Preloaded, this makes the folder $FAULTY fail as a server's does: locks with the error number $LOCKS, and,
   while the file $FULL exists, new files with EDQUOT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int faulty(const char *path) { return !strncmp(path, getenv("FAULTY"), strlen(getenv("FAULTY"))); }

static int refuses_lock(int file, int command) {
    char link[32], path[4096] = "";
    if (!getenv("LOCKS") || (command != F_SETLK && command != F_SETLKW && command != F_GETLK)) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0 || !faulty(path)) return 0;
    return errno = atoi(getenv("LOCKS"));
}

static int refuses_file(const char *path, int flags) {
    if (!getenv("FULL") || access(getenv("FULL"), F_OK) || !faulty(path)) return 0;
    if ((flags & O_TMPFILE) != O_TMPFILE && !(flags & O_CREAT && access(path, F_OK))) return 0;
    return errno = EDQUOT;
}

#define GUARD(name, Target, refuses)                                                  \
    int name(Target target, int how, ...) {                                           \
        va_list rest;                                                                 \
        va_start(rest, how);                                                          \
        void *last = va_arg(rest, void *);                                            \
        va_end(rest);                                                                 \
        int (*real)(Target, int, ...) = dlsym(RTLD_NEXT, #name);                      \
        return refuses(target, how) ? -1 : real(target, how, last);                   \
    }

GUARD(fcntl, int, refuses_lock)
GUARD(fcntl64, int, refuses_lock)
GUARD(open, const char *, refuses_file)
GUARD(open64, const char *, refuses_file)
