#include "jobs.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "vectors.h"

enum {
    MOST_THREADS = 256,
    STACK_BYTES = 1 << 20,  // a task needs up to 128 kB, which not every system gives
    CACHE_LINE = 64,
    PAGE = 4096,
    HUGE_PAGES_FROM = 4 << 20,
};

typedef struct {
    Job job;
    long count;
    Task *task;
    void *context;
    atomic_long next;
} Queue;

static void work_through(void *argument) {
    Queue *queue = argument;
    for (long number; !has_stopped(queue->job) && (number = queue->next++) < queue->count;)
        queue->task(queue->context, number);
}

static void *help(void *queue) {
    work_through(queue);
    return NULL;
}

// Threads last for one call only, so none is lost in a fork or spins beside those of BLAS.
void run_tasks(Job job, long count, Task *task, void *context) {
    long wanted = smaller(smaller(job.threads, count), MOST_THREADS) - 1;
    if (wanted < 1) {
        for (long number = 0; number < count && !has_stopped(job); number++) task(context, number);
        return;
    }
    Queue queue = {job, count, task, context, 0};
    if (job.pool) {
        job.pool(work_through, &queue, job.threads, 0);
        return;
    }
    pthread_t helpers[MOST_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    long started = 0;
    while (started < wanted && !pthread_create(&helpers[started], &attributes, help, &queue))
        started++;
    pthread_attr_destroy(&attributes);
    work_through(&queue);
    while (started) pthread_join(helpers[--started], NULL);
}

// `posix_memalign` would leave slivers between the blocks, which keep glibc from reusing them.
double *allocate(Job job, long count) {
    size_t bytes = count * sizeof(double) + CACHE_LINE;
    char *block = malloc(bytes);
    if (!block) {
        *job.status = OUT_OF_MEMORY;
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    // Faulting in small pages would take as long as the arithmetic on them.
    if (bytes >= HUGE_PAGES_FROM)
        madvise((void *)((uintptr_t)block / PAGE * PAGE), bytes, MADV_HUGEPAGE);
#endif
    void **aligned = (void **)(block + CACHE_LINE - (uintptr_t)block % CACHE_LINE);
    aligned[-1] = block;
    return (double *)aligned;
}

void release(double *values) {
    if (values) free(((void **)values)[-1]);
}
