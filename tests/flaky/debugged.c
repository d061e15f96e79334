/* Failures for gdb to look at. The first argument names one. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int value = 7;
static int *volatile shared = &value;
static volatile unsigned long spins;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *withdraw(void *unused)
{
    usleep(20000);
    shared = NULL;
    pause();
    return unused;
}

static void *take_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    return unused;
}

static void announce(const char *what)
{
    puts(what);
    fflush(stdout);
}

static int crash(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, withdraw, NULL);
    while (shared) {
        spins++;
    }
    printf("spun %lu times\n", spins);
    announce("crashing");
    return *shared; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static int deadlock(void)
{
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, take_lock, NULL);
    return pthread_join(thread, NULL);
}

static int fail(void)
{
    int status;
    if (fork() == 0) {
        announce("child");
        _exit(0);
    }
    wait(&status);
    announce(status ? "the child died" : "parent");
    exit(3);
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    if (strcmp(mode, "loop") == 0)
        for (announce("looping");;)
            spins++;
    return strcmp(mode, "crash") == 0      ? crash()
           : strcmp(mode, "deadlock") == 0 ? deadlock()
                                           : fail();
}
