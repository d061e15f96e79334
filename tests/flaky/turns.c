/* Programs whose output depends on the order of threads. Usage: turns MODE */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#endif
#include <fcntl.h>
#include <mqueue.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define STACK_SIZE 65536L

static volatile int stopped;
static volatile uint64_t counted;

static void *count_in_memory(void *unused)
{
    while (!stopped)
        __atomic_fetch_add(&counted, 1, __ATOMIC_RELAXED);
    return unused;
}

/* No instruction of this loop has room for a jump, and it is entered in the middle. */
static void *count_in_register(void *unused)
{
    uint64_t count = 0;
    __asm__ volatile("jmp 2f; 1: inc %0; 2: cmpl $0, (%1); je 1b" : "+a"(count) : "d"(&stopped));
    counted = count;
    return unused;
}

static void *count_in_vector(void *unused)
{
    double count = 0;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (!stopped)
        count += 1;
    counted = (uint64_t)count;
    return unused;
}

/* Only the count tells one round from the next, and it changes seldom. */
static void *count_rounds(void *unused)
{
    for (; !stopped; counted++)
        for (volatile int i = 0; i < 2000000; i++)
            continue;
    return unused;
}

static void *watch_clock(void *unused)
{
    for (struct timespec now; !stopped; counted += (uint64_t)now.tv_nsec)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return unused;
}

static int spin(void)
{
    void *(*bodies[])(void *) = {count_in_memory, count_in_register, count_in_vector, count_rounds,
                                 watch_clock};
    for (size_t i = 0; i < sizeof(bodies) / sizeof(*bodies); i++) {
        pthread_t thread;
        stopped = 0;
        pthread_create(&thread, NULL, bodies[i], NULL);
        usleep(bodies[i] == count_rounds ? 10000 : 1000);
        stopped = 1;
        pthread_join(thread, NULL);
        printf("%lu\n", counted);
    }
    return 0;
}

static void stop(int signal)
{
    stopped = signal;
}

static void count_until_signal(void)
{
    count_in_memory(NULL);
    printf("signal %d after %lu\n", stopped, counted);
    stopped = 0;
}

static int timers(void)
{
    signal(SIGALRM, stop);
    signal(SIGUSR1, stop);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
    count_until_signal();
    timer_t timer;
    timer_create(CLOCK_REALTIME, &(struct sigevent){.sigev_signo = SIGUSR1}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL);
    count_until_signal();
    struct timespec left = {60, 0};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30000}, NULL);
    while (!stopped)
        nanosleep(&left, &left);
    uint64_t expired = 0;
    int file = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(file, 0, &(struct itimerspec){{0, 100000}, {0, 100000}}, NULL);
    usleep(1000);
    if (read(file, &expired, sizeof(expired)) < 0)
        return 1;
    printf("%ld.%09ld left, %lu expired\n", left.tv_sec, left.tv_nsec, expired);
    return left.tv_sec < 50 || left.tv_sec >= 60 || !expired;
}

static void leave(int signal)
{
    _exit(signal != SIGSEGV);
}

/* It ends in its own handler, which rdtsc must not have taken away. */
static int counter(void)
{
    sigset_t fault, seen;
    sigemptyset(&fault);
    sigaddset(&fault, SIGSEGV);
    signal(SIGSEGV, leave);
    sigprocmask(SIG_BLOCK, &fault, NULL);
    printf("%llu\n", __rdtsc());
    fflush(stdout);
    sigprocmask(SIG_UNBLOCK, &fault, &seen);
    return sigismember(&seen, SIGSEGV) ? raise(SIGSEGV) + 2 : 3;
}

static int undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    return printf("%llu\n", __rdtsc()) < 0;
}

/* As a detached thread of musl's ends. */
static int unmap_and_exit(void *stack)
{
    __asm__ volatile(
        "xor %%eax, %%eax; mov $11, %%eax; syscall; xor %%edi, %%edi; mov $60, %%eax; syscall"
        :
        : "D"(stack), "S"(STACK_SIZE));
    return 0;
}

static int unmap(void)
{
    for (int i = 0; i < 5; i++) {
        char *stack =
            mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (clone(unmap_and_exit, stack + STACK_SIZE, CLONE_VM | CLONE_THREAD | CLONE_SIGHAND,
                  stack) < 0)
            return 1;
        usleep(1000);
    }
    return puts("alive") < 0;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *add_in_two_steps(void *unused)
{
    pthread_mutex_lock(&mutex);
    uint64_t seen = counted;
    pthread_mutex_unlock(&mutex);
    pthread_mutex_lock(&mutex);
    counted = seen + 1;
    pthread_mutex_unlock(&mutex);
    return unused;
}

/* The only one with a bug. It needs a switch between two locks, where no call is made. */
static int locks(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(threads + i, NULL, add_in_two_steps, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    printf("%lu\n", counted);
    return counted != 4;
}

static pthread_mutex_t inheriting;
static mqd_t queue;

static void *send_and_unlock(void *unused)
{
    pthread_mutex_lock(&inheriting);
    usleep(10000);
    mq_send(queue, "ab", 2, 0);
    usleep(10000);
    pthread_mutex_unlock(&inheriting);
    return unused;
}

static int deadlines(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&inheriting, &attributes);
    char message[8];
    queue = mq_open("/turns", O_CREAT | O_RDWR, 0600,
                    &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = sizeof(message)});
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 400000000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    pthread_create(&(pthread_t){0}, NULL, send_and_unlock, NULL);
    printf("%zd\n", mq_timedreceive(queue, message, sizeof(message), NULL, &deadline));
    printf("%d\n", pthread_mutex_timedlock(&inheriting, &deadline));
    return queue < 0;
}

static timer_t start_timer(clockid_t clock, int signal)
{
    timer_t timer;
    timer_create(clock, &(struct sigevent){.sigev_signo = signal}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, NULL);
    return timer;
}

static int overruns(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    timer_t timer = start_timer(CLOCK_MONOTONIC, SIGRTMIN);
    for (int i = 0; i < 10; i++)
        usleep(4000);
    timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {1000, 0}}, NULL);
    int count = 0;
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        count++;
    printf("%d\n", count);
    return 0;
}

static void note_stop(int signal)
{
    stopped = signal;
}

static int cpu_timer(void)
{
    signal(SIGALRM, note_stop);
    start_timer(CLOCK_PROCESS_CPUTIME_ID, SIGALRM);
    count_in_memory(NULL);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } modes[] = {{"spin", spin},           {"timers", timers},
                 {"counter", counter},     {"undumpable", undumpable},
                 {"unmap", unmap},         {"locks", locks},
                 {"deadlines", deadlines}, {"overruns", overruns},
                 {"cpu_timer", cpu_timer}};
    for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            return modes[i].run();
    return 2;
}
