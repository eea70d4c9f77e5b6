#include "analysis/common/jobs.h"

#include <pthread.h>
#include <unistd.h>

#include "sim/base/numbers.h"

/* The lock guards every field after it. */
typedef struct {
    const Jobs *jobs;
    pthread_mutex_t lock;
    size_t next;
    size_t first_failed; /* the count of jobs, while none has failed */
    KvsimError *error;
    double done; /* in jobs, counting the parts that running ones have reported */
} Queue;

typedef struct {
    Queue *queue;
    Job job;
    double done; /* of its job */
    pthread_t thread;
} Worker;

void progress_report(const Progress *progress, double done)
{
    if (progress->report != NULL) {
        progress->report(progress->context, done);
    }
}

static void report_part(void *context, double done)
{
    const ProgressPart *part = context;
    progress_report(part->whole, part->from + done * (part->to - part->from));
}

Progress progress_of_part(ProgressPart *part)
{
    return (Progress){part, part->whole->report != NULL ? report_part : NULL};
}

static void report_job(void *context, double done)
{
    Worker *worker = context;
    Queue *queue = worker->queue;
    pthread_mutex_lock(&queue->lock);
    queue->done += done - worker->done;
    worker->done = done;
    progress_report(&queue->jobs->progress, queue->done / (double)queue->jobs->count);
    pthread_mutex_unlock(&queue->lock);
}

static bool take_job(Worker *worker)
{
    Queue *queue = worker->queue;
    pthread_mutex_lock(&queue->lock);
    worker->job.index = queue->next++;
    const bool taken = worker->job.index < queue->first_failed;
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

static void record_failure(Queue *queue, size_t index, const KvsimError *error)
{
    pthread_mutex_lock(&queue->lock);
    if (index < queue->first_failed) {
        queue->first_failed = index;
        *queue->error = *error;
    }
    pthread_mutex_unlock(&queue->lock);
}

static bool do_job(Arena *arena, void *context, KvsimError *error)
{
    Worker *worker = context;
    const Jobs *jobs = worker->queue->jobs;
    worker->done = 0;
    worker->job.scratch = arena_child(arena);
    const bool done = jobs->work(jobs->context, &worker->job, error);
    arena_destroy(worker->job.scratch);
    return done;
}

static void *work(void *context)
{
    Worker *worker = context;
    while (take_job(worker)) {
        KvsimError error;
        if (arena_try(worker->job.arena, do_job, worker, &error)) {
            progress_report(&worker->job.progress, 1);
        } else {
            record_failure(worker->queue, worker->job.index, &error);
        }
    }
    return NULL;
}

bool jobs_run(Arena *arena, const Jobs *jobs, KvsimError *error)
{
    const int64_t wanted = jobs->threads > 0 ? jobs->threads : sysconf(_SC_NPROCESSORS_ONLN);
    const size_t count = (size_t)MAX(1, MIN(wanted, (int64_t)jobs->count));
    Queue queue = {.jobs = jobs,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .first_failed = jobs->count,
                   .error = error};
    Worker *workers = ARENA_ARRAY(arena, Worker, count);
    for (size_t i = 0; i < count; i++) {
        const Progress part = {&workers[i], jobs->progress.report != NULL ? report_job : NULL};
        workers[i] =
            (Worker){.queue = &queue, .job = {.arena = arena_child(arena), .progress = part}};
    }
    /* A thread that cannot start leaves its share to the others. */
    size_t started = 1;
    while (started < count &&
           pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0) {
        started++;
    }
    work(&workers[0]);
    for (size_t i = 1; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
    }
    pthread_mutex_destroy(&queue.lock);
    return queue.first_failed == jobs->count;
}
