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

static Job *side_queue_head(const SideQueue *side)
{
    return OWNER_OF(side->jobs.items[0].link, Job, heap);
}

Job *queue_first_skipped(const Queue *queue)
{
    const HeapEntry *top = heap_top(&queue->sides);
    return top != NULL ? side_queue_head(OWNER_OF(top->link, SideQueue, link)) : NULL;
}

Job *queue_first_skipped_of(const Queue *queue, uint64_t adapter)
{
    const MapValue *side = map_find(&queue->side_of_adapter, adapter);
    return side != NULL ? side_queue_head(side->pointer) : NULL;
}

void queue_add_skipped(Queue *queue, Job *job)
{
    MapValue *found = map_put(queue->arena, &queue->side_of_adapter, job->view.adapter);
    if (found->pointer == NULL) {
        found->pointer = ARENA_NEW(queue->arena, SideQueue);
    }
    SideQueue *side = found->pointer;
    job->state = JOB_SKIPPED;
    heap_set(queue->arena, &side->jobs, &job->heap, job->queue_key);
    heap_set(queue->arena, &queue->sides, &side->link, side_queue_head(side)->queue_key);
}

static void remove_skipped(Queue *queue, Job *job)
{
    SideQueue *side = map_put(queue->arena, &queue->side_of_adapter, job->view.adapter)->pointer;
    heap_remove(&side->jobs, &job->heap);
    if (side->jobs.count > 0) {
        heap_set(queue->arena, &queue->sides, &side->link, side_queue_head(side)->queue_key);
        return;
    }
    heap_remove(&queue->sides, &side->link);
    map_remove(&queue->side_of_adapter, job->view.adapter);
    arena_free(side->jobs.items);
    arena_free(side);
}

void queue_remove(Queue *queue, Job *job)
{
    if (job->state == JOB_SKIPPED) {
        remove_skipped(queue, job);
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
