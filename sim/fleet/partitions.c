#include <stdatomic.h>

#include "sim/base/crew.h"
#include "sim/fleet/fleet.h"

enum {
    MIN_REPLICAS = 2,
    /* Long windows keep a replica in the cache and threads at work. But a run that is stopped early
     * wastes one, so they grow with the run. */
    START_ROWS_PER_ARRIVAL = 4,
    LATER_ROWS_PER_ARRIVAL = 64,
    ARRIVALS_PER_REPLICA = 64,
    LONG_RUN_ARRIVALS = 8192,
    MAX_ARRIVALS = 65536,
    MAX_SPANS = 1 << 20,
    ARRIVALS_WORTH_THREADS = 256
};

/* The fleet's side of one partition. The two trade boxes between windows. */
typedef struct {
    Inbox inbox;
    Outbox outbox;
    size_t next_outcome;
    HeapLink link;
} Mailbox;

struct Partitions {
    /* The window that is being replayed. This is all that other threads use. */
    Partition **items; /* by replica */
    int32_t count;
    ThreadState *threads;
    HeapKey end;
    atomic_int claimed, claimed_by_helpers;

    Arena *arena; /* of all this, and of the inboxes */
    int32_t thread_count;
    Arena *crew_arena; /* newer than what the threads use, so a failed run ends them first */
    Crew *crew;        /* NULL until some window is worth it */
    bool is_under_way, is_helped;

    Mailbox *mailboxes;
    int64_t arrivals, max_arrivals, spans; /* of the window that is being dispatched */
    Heap merge;
};

void partitions_start(Fleet *fleet)
{
    World *world = &fleet->world;
    const int32_t count = (int32_t)fleet->members.count;
    if (count < MIN_REPLICAS || world->config.plain_walk || !features_allow_partitions(fleet)) {
        return;
    }
    Arena *arena = arena_child(world->arena);
    Partitions *partitions = fleet->partitions = ARENA_NEW(arena, Partitions);
    partitions->arena = arena;
    partitions->count = count;
    partitions->items = ARENA_ARRAY(arena, Partition *, count);
    partitions->mailboxes = ARENA_ARRAY(arena, Mailbox, count);
    for (int32_t i = 0; i < count; i++) {
        partitions->items[i] = partition_create(fleet, fleet->members.items[i]->replica);
    }
    partitions->thread_count = MAX(MIN(world->config.threads, count), 1);
    partitions->threads = ARENA_ARRAY(arena, ThreadState, partitions->thread_count);
    for (int32_t i = 0; i < partitions->thread_count; i++) {
        step_model_init(&partitions->threads[i].step_model, &world->groups->config);
    }
    partitions->crew_arena = arena_child(world->arena);
}

/* ---- Replaying a window ---- */

/* The caller works from one end and its helpers from the other, so that few replicas change hands
 * from one window to the next. */
static void replay_unclaimed(void *context, int32_t helper)
{
    Partitions *partitions = context;
    int32_t last = partitions->count;
    while (atomic_fetch_add(&partitions->claimed, 1) < partitions->count) {
        const int32_t i =
            helper > 0 ? atomic_fetch_add(&partitions->claimed_by_helpers, 1) : --last;
        partition_replay(partitions->items[i], partitions->end, &partitions->threads[helper]);
    }
}

static int64_t window_arrivals(int64_t replicas, int64_t rows)
{
    const int64_t usual =
        MAX(replicas * ARRIVALS_PER_REPLICA, MIN(rows / LATER_ROWS_PER_ARRIVAL, LONG_RUN_ARRIVALS));
    return MIN(MIN(replicas + rows / START_ROWS_PER_ARRIVAL, usual), MAX_ARRIVALS);
}

static void start_window(Fleet *fleet)
{
    Partitions *partitions = fleet->partitions;
    for (int32_t i = 0; i < partitions->count; i++) {
        const Inbox emptied = partitions->items[i]->inbox;
        partitions->items[i]->inbox = partitions->mailboxes[i].inbox;
        partitions->mailboxes[i].inbox = emptied;
    }
    partitions->end = fleet->world.events.reached;
    partitions->claimed = partitions->claimed_by_helpers = 0;
    partitions->is_under_way = true;
    partitions->is_helped =
        partitions->thread_count > 1 && partitions->arrivals >= ARRIVALS_WORTH_THREADS;
    if (partitions->is_helped) {
        if (partitions->crew == NULL) {
            partitions->crew = crew_create(partitions->crew_arena, partitions->thread_count - 1);
        }
        crew_start(partitions->crew, replay_unclaimed, partitions);
    }
    partitions->arrivals = partitions->spans = 0;
    partitions->max_arrivals = window_arrivals(partitions->count, fleet->intake.arrived);
}

/* A replica that ran out of memory is in no state to be looked at. */
static void take_failure(World *world, const KvsimError *error)
{
    if (error->status == KVSIM_NO_MEMORY) {
        arena_out_of_memory(world->arena);
    }
    if (!world->failed) {
        world->failed = true;
        *world->error = *error;
    }
}

static void finish_window(Fleet *fleet)
{
    Partitions *partitions = fleet->partitions;
    if (!partitions->is_under_way) {
        return;
    }
    partitions->is_under_way = false;
    replay_unclaimed(partitions, 0);
    if (partitions->is_helped) {
        crew_wait(partitions->crew);
    }
    for (int32_t i = 0; i < partitions->count; i++) {
        Partition *partition = partitions->items[i];
        const Outbox reported = partitions->mailboxes[i].outbox;
        partitions->mailboxes[i].outbox = partition->outbox;
        partition->outbox = reported;
        if (partition->world.failed) {
            take_failure(&fleet->world, &partition->error);
        }
    }
}

/* ---- Reporting ---- */

static void offer_next_outcome(Partitions *partitions, Mailbox *mailbox)
{
    if (mailbox->next_outcome < mailbox->outbox.count) {
        const HeldOutcome *next = &mailbox->outbox.items[mailbox->next_outcome];
        heap_set(partitions->arena, &partitions->merge, &mailbox->link, next->key);
        for (size_t byte = CACHE_LINE_BYTES; byte <= 2 * sizeof *next; byte += CACHE_LINE_BYTES) {
            __builtin_prefetch((const char *)next + byte);
        }
    } else {
        heap_remove(&partitions->merge, &mailbox->link);
        mailbox->next_outcome = mailbox->outbox.count = 0;
    }
}

static void report_in_order(Fleet *fleet)
{
    Partitions *partitions = fleet->partitions;
    for (int32_t i = 0; i < partitions->count; i++) {
        offer_next_outcome(partitions, &partitions->mailboxes[i]);
    }
    while (partitions->merge.count > 0) {
        Mailbox *mailbox = OWNER_OF(partitions->merge.items[0].link, Mailbox, link);
        attempt_ended_apart(fleet, &mailbox->outbox.items[mailbox->next_outcome++].outcome);
        offer_next_outcome(partitions, mailbox);
    }
}

/* ---- What the fleet asks ---- */

static void next_window(Fleet *fleet)
{
    finish_window(fleet);
    start_window(fleet);
    report_in_order(fleet);
}

void partitions_dispatch(Fleet *fleet, int32_t replica, const Request *request)
{
    Partitions *partitions = fleet->partitions;
    inbox_add(partitions->arena, &partitions->mailboxes[replica].inbox, request);
    partitions->spans += request->job.path->span_count;
    if (++partitions->arrivals >= partitions->max_arrivals || partitions->spans >= MAX_SPANS) {
        next_window(fleet);
    }
}

void partitions_catch_up(Fleet *fleet)
{
    if (fleet->partitions != NULL) {
        next_window(fleet);
        finish_window(fleet);
        report_in_order(fleet);
    }
}

void partitions_end(Fleet *fleet)
{
    Partitions *partitions = fleet->partitions;
    if (partitions == NULL) {
        return;
    }
    partitions_catch_up(fleet);
    arena_destroy(partitions->crew_arena);
    for (int32_t i = 0; i < partitions->count; i++) {
        replica_move(partitions->items[i]->replica, &fleet->world);
        arena_free(partitions->items[i]->outbox.items);
        arena_free(partitions->mailboxes[i].outbox.items);
    }
    for (int32_t i = 0; i < partitions->thread_count; i++) {
        histogram_merge(fleet->world.recorder.itl_ps, &partitions->threads[i].itl_ps);
    }
    fleet->partitions = NULL;
    arena_destroy(partitions->arena);
}
