#include "analysis/common/tasks.h"

#include <pthread.h>

#include "sim/base/crew.h"
#include "sim/base/numbers.h"

/* The lock guards every field after it. */
typedef struct {
    const Tasks *tasks;
    pthread_mutex_t lock;
    size_t next;
    size_t first_failed; /* the count of tasks, while none has failed */
    KvsimError *error;
    double done; /* in tasks, counting the parts that running ones have reported */
} TaskQueue;

typedef struct {
    TaskQueue *queue;
    Task task;
    double done; /* of its task */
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

static void report_task(void *context, double done)
{
    Worker *worker = context;
    TaskQueue *queue = worker->queue;
    pthread_mutex_lock(&queue->lock);
    queue->done += done - worker->done;
    worker->done = done;
    progress_report(&queue->tasks->progress, queue->done / (double)queue->tasks->count);
    pthread_mutex_unlock(&queue->lock);
}

static bool take_task(Worker *worker)
{
    TaskQueue *queue = worker->queue;
    pthread_mutex_lock(&queue->lock);
    worker->task.index = queue->next++;
    const bool taken = worker->task.index < queue->first_failed;
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

static void record_failure(TaskQueue *queue, size_t index, const KvsimError *error)
{
    pthread_mutex_lock(&queue->lock);
    if (index < queue->first_failed) {
        queue->first_failed = index;
        *queue->error = *error;
    }
    pthread_mutex_unlock(&queue->lock);
}

static bool do_task(Arena *arena, void *context, KvsimError *error)
{
    Worker *worker = context;
    const Tasks *tasks = worker->queue->tasks;
    worker->done = 0;
    worker->task.scratch = arena_child(arena);
    const bool done = tasks->work(tasks->context, &worker->task, error);
    arena_destroy(worker->task.scratch);
    return done;
}

static void work(void *context, int32_t thread)
{
    Worker *worker = (Worker *)context + thread;
    while (take_task(worker)) {
        KvsimError error;
        if (arena_try(worker->task.arena, do_task, worker, &error)) {
            progress_report(&worker->task.progress, 1);
        } else {
            record_failure(worker->queue, worker->task.index, &error);
        }
    }
}

bool tasks_run(Arena *arena, const Tasks *tasks, KvsimError *error)
{
    const int32_t wanted = threads_or_processors(tasks->threads);
    const size_t count = (size_t)MAX(1, MIN(wanted, (int64_t)tasks->count));
    TaskQueue queue = {.tasks = tasks,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .first_failed = tasks->count,
                       .error = error};
    Worker *workers = ARENA_ARRAY(arena, Worker, count);
    for (size_t i = 0; i < count; i++) {
        const Progress part = {&workers[i], tasks->progress.report != NULL ? report_task : NULL};
        workers[i] = (Worker){.queue = &queue,
                              .task = {.arena = arena_child(arena),
                                       .progress = part,
                                       .threads = wanted / (int32_t)count}};
    }
    /* A thread that cannot start leaves its share to the others. */
    Arena *threads = arena_child(arena);
    Crew *crew = crew_create(threads, (int32_t)count - 1);
    crew_start(crew, work, workers);
    work(workers, 0);
    arena_destroy(threads);
    pthread_mutex_destroy(&queue.lock);
    return queue.first_failed == tasks->count;
}
