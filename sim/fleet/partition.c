#include "sim/fleet/fleet.h"

static void job_ended(World *world, Job *job, KvsimEnd end, int64_t back_off_ns)
{
    (void)back_off_ns;
    Partition *partition = OWNER_OF(world, Partition, world);
    Outbox *outbox = &partition->outbox;
    HeldOutcome *held = VECTOR_RESERVE(world->arena, outbox, outbox->count + 1);
    held += outbox->count++;
    held->key = world->events.reached;
    attempt_describe(request_of(job), world, end, &held->outcome);
    request_free(&partition->requests, request_of(job));
}

void inbox_add(Arena *arena, Inbox *inbox, const Request *request)
{
    const Job *job = &request->job;
    const Path *path = job->path;
    VECTOR_PUSH(arena, &inbox->requests,
                (Dispatched){.id = job->view.id,
                             .row = request->row,
                             .arrival_ns = job->view.arrival_ns,
                             .session = job->view.session,
                             .adapter = job->view.adapter,
                             .prompt_tokens = job->view.prompt_tokens,
                             .output_tokens = job->output_tokens,
                             .max_tokens = job->view.max_tokens,
                             .priority = job->view.priority,
                             .span_count = path->span_count,
                             .warmup = job->warmup,
                             .has_observed = request->has_observed});
    if (request->has_observed) {
        VECTOR_PUSH(arena, &inbox->observed, request->observed);
    }
    Span *spans = VECTOR_RESERVE(arena, &inbox->spans, inbox->spans.count + path->span_count);
    memcpy(spans + inbox->spans.count, path->spans, (size_t)path->span_count * sizeof *spans);
    inbox->spans.count += path->span_count;
    /* The inboxes are filled in turn, which the processor does not foresee. */
    __builtin_prefetch(
        (char *)(inbox->requests.items + inbox->requests.count) + CACHE_LINE_BYTES - 1, 1);
    __builtin_prefetch((char *)(spans + inbox->spans.count) + CACHE_LINE_BYTES - 1, 1);
}

static bool has_arrivals(const Partition *partition)
{
    return partition->taken.requests < partition->inbox.requests.count;
}

static void schedule_arrival(Partition *partition)
{
    Events *events = &partition->world.events;
    HeapKey key = partition->end;
    if (has_arrivals(partition)) {
        const Dispatched *next = &partition->inbox.requests.items[partition->taken.requests];
        __builtin_prefetch(next + 2);
        key = event_key(next->arrival_ns, PHASE_ARRIVAL, next->row);
        /* The last window ended within this very event, so nothing may come between. */
        key.minor = heap_key_less(events->reached, key) ? key.minor : -1;
    }
    events_set(events, &partition->arrival, key);
}

static Request *take_request(Partition *partition)
{
    const Inbox *inbox = &partition->inbox;
    InboxPlace *taken = &partition->taken;
    const Dispatched *next = &inbox->requests.items[taken->requests++];
    Path *path =
        path_of_spans(&partition->paths, &inbox->spans.items[taken->spans], next->span_count);
    taken->spans += next->span_count;
    KvsimRequest read = {
        .id = next->id,
        .arrival_ns = next->arrival_ns,
        .prompt_tokens = next->prompt_tokens,
        .output_tokens = next->output_tokens,
        .max_tokens = next->max_tokens,
        .priority = next->priority,
        .session = next->session,
        .adapter = next->adapter,
        .warmup = next->warmup,
        .has_observed = next->has_observed,
    };
    if (next->has_observed) {
        read.observed = inbox->observed.items[taken->observed++];
    }
    return request_create(&partition->requests, partition->fleet, &read, next->row, path);
}

static void arrival_fires(Event *event)
{
    Partition *partition = OWNER_OF(event, Partition, arrival);
    Request *request = take_request(partition);
    schedule_arrival(partition);
    request->first_arrival_ns = request->job.view.arrival_ns;
    request->state = REQUEST_SENT;
    request->replica = partition->replica->index;
    request_begin_attempt(request, partition->world.note_bytes);
    replica_submit(partition->replica, &request->job);
}

Partition *partition_create(Fleet *fleet, Replica *replica)
{
    Arena *arena = arena_child(fleet->world.arena);
    Partition *partition = ARENA_NEW(arena, Partition);
    World *world = &partition->world;
    world_init_apart(world, &fleet->world, arena, &partition->error);
    world->job_ended = job_ended;
    partition->fleet = fleet;
    partition->replica = replica;
    partition->requests = request_slab(world);
    path_maker_init(&partition->paths, arena, world->groups->layout.block_size);
    partition->arrival.fire = arrival_fires;
    replica_move(replica, world);
    return partition;
}

static bool fire_events(Arena *arena, void *context, KvsimError *error)
{
    (void)arena;
    Partition *partition = context;
    World *world = &partition->world;
    Events *events = &world->events;
    schedule_arrival(partition);
    while (!world->failed &&
           (events->heap.items[0].link != &partition->arrival.link || has_arrivals(partition))) {
        events_fire_next(events);
        if (world->config.check_invariants && !world->failed) {
            world->failed = !replica_audit(partition->replica, error);
        }
    }
    events_cancel(events, &partition->arrival);
    events_reach(events, partition->end);
    return !world->failed;
}

void partition_replay(Partition *partition, HeapKey end, ThreadState *thread)
{
    World *world = &partition->world;
    world->step_models = &thread->step_model;
    world->recorder.itl_ps = &thread->itl_ps;
    partition->end = end;
    partition->taken = (InboxPlace){0};
    world->failed = !arena_try(world->arena, fire_events, partition, &partition->error);
    Inbox *inbox = &partition->inbox;
    inbox->requests.count = inbox->spans.count = inbox->observed.count = 0;
}
