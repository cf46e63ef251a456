// Preloaded, this makes each of PostgreSQL's flushes 2 ms longer, as on a network disk.
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool is_postgres;

// Before PostgreSQL writes its title over its name.
__attribute__((constructor)) static void recognise(void) {
    is_postgres = strcmp(program_invocation_short_name, "postgres") == 0;
}

static int flush(long call, int file) {
    struct timespec left = {.tv_nsec = 2000000};
    while (is_postgres && nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
    return (int)syscall(call, file);
}

int fsync(int file) { return flush(SYS_fsync, file); }
int fdatasync(int file) { return flush(SYS_fdatasync, file); }
