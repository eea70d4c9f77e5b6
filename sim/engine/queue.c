#include "sim/engine/queue.h"

static HeapKey key_at(const Link *link)
{
    return OWNER_OF(link, Job, place)->queue_key;
}

static void move_to_rest(Queue *queue, Link *link)
{
    Job *job = OWNER_OF(link, Job, place);
    list_remove(&queue->front, link);
    heap_set(queue->arena, &queue->rest, &job->heap, job->queue_key);
}

static void refill_front(Queue *queue)
{
    while (queue->rest.count > 0 && queue->front.count < KVSIM_QUEUE_WINDOW) {
        Job *job = OWNER_OF(queue->rest.items[0].link, Job, heap);
        heap_remove(&queue->rest, &job->heap);
        list_append(&queue->front, &job->place);
    }
}

static void insert_in_front(Queue *queue, Job *job)
{
    Link *previous = queue->front.last;
    if (previous != NULL && heap_key_less(job->queue_key, key_at(queue->front.first))) {
        previous = NULL;
    }
    while (previous != NULL && heap_key_less(job->queue_key, key_at(previous))) {
        previous = previous->previous;
    }
    list_insert_after(&queue->front, previous, &job->place);
}

void queue_add(Queue *queue, Job *job)
{
    job->state = JOB_QUEUED;
    insert_in_front(queue, job);
    if (queue->front.count > KVSIM_QUEUE_WINDOW) {
        move_to_rest(queue, queue->front.last);
    }
}

static SideQueue *side_for(Queue *queue, uint64_t adapter)
{
    for (size_t i = 0; i < queue->sides.count; i++) {
        if (queue->sides.items[i].adapter == adapter) {
            return &queue->sides.items[i];
        }
    }
    VECTOR_PUSH(queue->arena, &queue->sides, (SideQueue){.adapter = adapter});
    return &queue->sides.items[queue->sides.count - 1];
}

void queue_add_skipped(Queue *queue, Job *job)
{
    job->state = JOB_SKIPPED;
    heap_set(queue->arena, &side_for(queue, job->view.adapter)->jobs, &job->heap, job->queue_key);
}

void queue_remove(Queue *queue, Job *job)
{
    if (job->state == JOB_SKIPPED) {
        SideQueue *side = side_for(queue, job->view.adapter);
        heap_remove(&side->jobs, &job->heap);
        if (side->jobs.count == 0) {
            arena_free(side->jobs.items);
            *side = queue->sides.items[--queue->sides.count];
        }
    } else if (heap_holds(&job->heap)) {
        heap_remove(&queue->rest, &job->heap);
    } else {
        list_remove(&queue->front, &job->place);
        refill_front(queue);
    }
}

void queue_resort(Queue *queue)
{
    Link *link = queue->front.first;
    queue->front = (List){0};
    for (Link *next = NULL; link != NULL; link = next) {
        next = link->next;
        insert_in_front(queue, OWNER_OF(link, Job, place));
    }
    while (queue->rest.count > 0 && queue->front.last != NULL &&
           heap_key_less(queue->rest.items[0].key, key_at(queue->front.last))) {
        move_to_rest(queue, queue->front.last);
    }
    refill_front(queue);
}
