/* Runs independent tasks on several threads, with the same outcome as on one. */
#ifndef ANALYSIS_COMMON_TASKS_H
#define ANALYSIS_COMMON_TASKS_H

#include "sim/base/arena.h"

/* Told how much of some work is done, from 0 to 1, by one thread at a time. */
typedef struct {
    void *context;
    void (*report)(void *context, double done); /* may be NULL */
} Progress;

void progress_report(const Progress *progress, double done);

/* One stage of some work, which takes the whole from one share to another. */
typedef struct {
    const Progress *whole;
    double from, to;
} ProgressPart;

Progress progress_of_part(ProgressPart *part);

typedef struct {
    size_t index;
    Arena *scratch;    /* destroyed when the task ends */
    Arena *arena;      /* for its result: lasts as long as the caller's */
    Progress progress; /* a long task may report its own part */
    int32_t threads;   /* its share of them, which is over 1 where there are few tasks */
} Task;

typedef struct {
    size_t count;
    int64_t threads; /* 0 is one for each processor */
    void *context;
    /* Writes only to its own slot of the context, and allocates only from the task's arenas. */
    bool (*work)(void *context, const Task *task, KvsimError *error);
    Progress progress;
} Tasks;

/* Tasks start in order, and none starts after a failure. The error is that of the first task to
 * fail by index. */
bool tasks_run(Arena *arena, const Tasks *tasks, KvsimError *error);

#endif
