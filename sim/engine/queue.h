/* A replica's waiting queue, in the order of its jobs' `queue_key`.
 *
 *     side queues        front (a sorted list)       rest (a heap)
 *     one per adapter    at most KVSIM_QUEUE_WINDOW  all later than the front
 *
 * Policies walk the front, and no operation costs more than its length plus a logarithm, however
 * many wait. A job that was skipped, for its adapter or for a load, waits in a side queue. */
#ifndef SIM_ENGINE_QUEUE_H
#define SIM_ENGINE_QUEUE_H

#include "sim/base/map.h"
#include "sim/engine/job.h"

typedef struct {
    Heap jobs; /* never empty */
    HeapLink link;
} SideQueue;

typedef struct {
    Arena *arena;
    List front;
    Heap rest;
    Heap sides; /* by their first jobs */
    Map side_of_adapter;
} Queue;

void queue_add(Queue *queue, Job *job);
void queue_add_skipped(Queue *queue, Job *job);
/* Takes out a job that is queued or skipped. */
void queue_remove(Queue *queue, Job *job);
/* Sorts again, after the keys of jobs at the front have changed. */
void queue_resort(Queue *queue);

/* The job at the front after `job`, or the first if that is NULL. */
static inline Job *queue_after(const Queue *queue, const Job *job)
{
    const Link *link = job != NULL ? job->place.next : queue->front.first;
    return link != NULL ? OWNER_OF(link, Job, place) : NULL;
}

/* The first skipped job, of all or of one adapter; or NULL. */
Job *queue_first_skipped(const Queue *queue);
Job *queue_first_skipped_of(const Queue *queue, uint64_t adapter);

#endif
