// The threads and the memory of one call from Python.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

// `library.py` has the same numbers.
enum Status { RUNNING = 0, OUT_OF_MEMORY = 1, NOT_CONVERGED = 2 };

// OpenMP's `GOMP_parallel`: has so many threads of its pool call the work, and waits for them.
typedef void Pool(void (*work)(void *), void *argument, unsigned threads, unsigned flags);

// A job stops soon after it fails, or Python sets its flag. Its results are then void.
typedef struct {
    long threads;
    atomic_int *status;
    atomic_int *stop;  // NULL if nothing can stop it
    Pool *pool;        // NULL for threads of its own
} Job;

typedef void Task(void *context, long number);

// Runs the tasks from 0 to count − 1, which the job's threads take up in that order.
void run_tasks(Job job, long count, Task *task, void *context);

// Uninitialised doubles, aligned for vectors; or NULL, and then the job has stopped.
double *allocate(Job job, long count);

// Frees what `allocate` gave.
void release(double *values);

static inline int has_stopped(Job job) { return *job.status != RUNNING || (job.stop && *job.stop); }

// The same job on one thread, for work that is small or is itself a task.
static inline Job alone(Job job) { return (Job){1, job.status, job.stop, NULL}; }
