/*
 * Linked statically. Usage: chance-c MODE, where `sources` and `threads` fail about half of the
 * time.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

enum {
    THREADS = 4,
    TURNS = 200
};

static int sources(void)
{
    unsigned drawn = 0, read = 0;
    struct timespec library, raw;
    FILE *device = fopen("/dev/urandom", "r");
    if (!device || fread(&read, sizeof(read), 1, device) != 1 || getrandom(&drawn, 4, 0) != 4)
        return 2;
    clock_gettime(CLOCK_REALTIME, &library);
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &raw);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    printf("%x %x %lx %llx %ld %ld %ld %ld %p %d\n", drawn, read, *(uint64_t *)getauxval(AT_RANDOM),
           __rdtsc(), library.tv_nsec, raw.tv_nsec, syscall(SYS_time, NULL), clock(),
           (void *)&drawn, getpid());
    return (drawn ^ read) % 2 != 0;
}

static void *draw(void *result)
{
    struct timespec now;
    unsigned drawn;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (getrandom(&drawn, sizeof(drawn), 0) == sizeof(drawn))
        *(long *)result = (drawn ^ now.tv_nsec) * 1000 + syscall(SYS_gettid);
    return NULL;
}

static char order[THREADS * TURNS + 1];
static _Atomic int turn;

static void *race(void *letter)
{
    for (int i = 0; i < TURNS; i++) {
        order[turn++] = (char)*(long *)letter;
        usleep(1);
    }
    return NULL;
}

static int in_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    long results[THREADS] = {'a', 'b', 'c', 'd'};
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, body, &results[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        printf("%ld\n", results[i]);
    }
    puts(order);
    return results[0] / 1000 % 2 != 0;
}

static int spin(void)
{
    struct timespec now;
    uint64_t hash = 0;
    for (int i = 0; i < 200000; i++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        hash = hash * 31 + (uint64_t)now.tv_nsec;
    }
    usleep(20000);
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%lx %llx\n", hash, __rdtsc());
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    return strcmp(mode, "sources") == 0 ? sources()
           : strcmp(mode, "spin") == 0  ? spin()
                                        : in_threads(strcmp(mode, "race") == 0 ? race : draw);
}
