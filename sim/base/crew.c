#include "sim/base/crew.h"

#include <pthread.h>
#include <unistd.h>

typedef struct {
    Crew *crew;
    pthread_t thread;
} Helper;

/* The lock guards every field after it. */
struct Crew {
    Helper *helpers;
    int32_t size;
    pthread_mutex_t lock;
    pthread_cond_t started, finished;
    CrewTask *task; /* NULL sends the helpers home */
    void *context;
    int64_t tasks; /* started so far */
    int32_t busy;
};

int32_t threads_or_processors(int64_t asked)
{
    const int64_t threads = asked > 0 ? asked : sysconf(_SC_NPROCESSORS_ONLN);
    return threads > 0 ? (int32_t)threads : 1;
}

static void *help(void *context)
{
    const Helper *helper = context;
    Crew *crew = helper->crew;
    pthread_mutex_lock(&crew->lock);
    for (int64_t done = 0;; done++) {
        while (crew->tasks == done) {
            pthread_cond_wait(&crew->started, &crew->lock);
        }
        CrewTask *task = crew->task;
        if (task == NULL) {
            break;
        }
        pthread_mutex_unlock(&crew->lock);
        task(crew->context, (int32_t)(helper - crew->helpers) + 1);
        pthread_mutex_lock(&crew->lock);
        if (--crew->busy == 0) {
            pthread_cond_signal(&crew->finished);
        }
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void dismiss(void *resource)
{
    Crew *crew = resource;
    crew_wait(crew);
    crew_start(crew, NULL, NULL);
    for (int32_t i = 0; i < crew->size; i++) {
        pthread_join(crew->helpers[i].thread, NULL);
    }
    pthread_cond_destroy(&crew->started);
    pthread_cond_destroy(&crew->finished);
    pthread_mutex_destroy(&crew->lock);
}

Crew *crew_create(Arena *arena, int32_t helpers)
{
    Crew *crew = ARENA_NEW(arena, Crew);
    *crew = (Crew){.helpers = ARENA_ARRAY(arena, Helper, helpers),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .started = PTHREAD_COND_INITIALIZER,
                   .finished = PTHREAD_COND_INITIALIZER};
    arena_defer(arena, dismiss, crew);
    for (; crew->size < helpers; crew->size++) {
        Helper *helper = &crew->helpers[crew->size];
        helper->crew = crew;
        if (pthread_create(&helper->thread, NULL, help, helper) != 0) {
            break;
        }
    }
    return crew;
}

int32_t crew_size(const Crew *crew)
{
    return crew->size;
}

void crew_start(Crew *crew, CrewTask *task, void *context)
{
    pthread_mutex_lock(&crew->lock);
    crew->task = task;
    crew->context = context;
    crew->busy = crew->size;
    crew->tasks++;
    pthread_cond_broadcast(&crew->started);
    pthread_mutex_unlock(&crew->lock);
}

void crew_wait(Crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    while (crew->busy > 0) {
        pthread_cond_wait(&crew->finished, &crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
}
