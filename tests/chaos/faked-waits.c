// Goes with libfaketime, which misses C11's cnd_timedwait. librdkafka's deadlines come from the
// faked clock, so the kernel would stretch each of its waits by the whole offset.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <threads.h>
#include <time.h>

static const long long SECOND = 1000000000;

static long long nanoseconds(const struct timespec *time) { return time->tv_sec * SECOND + time->tv_nsec; }

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline) {
  struct timespec faked, steady;
  clock_gettime(CLOCK_REALTIME, &faked);
  clock_gettime(CLOCK_MONOTONIC, &steady);
  long long end = nanoseconds(&steady) + nanoseconds(deadline) - nanoseconds(&faked);
  struct timespec until = {end / SECOND, end % SECOND};
  int error = pthread_cond_clockwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, CLOCK_MONOTONIC, &until);
  return error == 0 ? thrd_success : error == ETIMEDOUT ? thrd_timedout : thrd_error;
}
