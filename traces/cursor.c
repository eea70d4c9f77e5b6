#include "traces/cursor.h"

#include "sim/base/numbers.h"

static void restart(TraceCursor *cursor)
{
    cursor->rows.place = (StorePlace){0};
    cursor->identity =
        (Identity){.arena = arena_child(cursor->arena), .rules = cursor->trace->rules};
}

TraceCursor *trace_cursor_create(Arena *arena, const Trace *trace)
{
    TraceCursor *cursor = ARENA_NEW(arena, TraceCursor);
    cursor->arena = arena;
    cursor->trace = trace;
    cursor->rows = (StoreCursor){.arena = arena, .store = &trace->store};
    restart(cursor);
    return cursor;
}

KvsimNext trace_cursor_next(TraceCursor *cursor, KvsimRequest *request, KvsimError *error)
{
    const Trace *trace = cursor->trace;
    Row row;
    const KvsimNext next = store_next(&cursor->rows, &row, error);
    if (next != KVSIM_NEXT_REQUEST) {
        return next;
    }
    const int64_t arrival_ns = row.arrival_ns - trace->facts.origin_ns;
    *request = cursor->blank;
    request->id = row.id;
    request->arrival_ns = MIN(MAX(arrival_ns, trace->facts.first_arrival_ns), KVSIM_MAX_TIME_NS);
    request->output_tokens = row.output_tokens;
    request->max_tokens = row.max_tokens;
    request->priority = row.priority;
    request->replica = row.named_replica ? trace->replica_numbers[row.replica] : row.replica;
    request->session = row.session;
    request->adapter = row.adapter;
    request->follows = row.follows;
    request->think_ns = row.follows ? row.think_ns : 0;
    request->warmup = row.warmup;
    request->has_observed = row.has_observed;
    request->observed = row.observed;
    return identity_resolve(&cursor->identity, &row, request, error) ? KVSIM_NEXT_REQUEST
                                                                     : KVSIM_NEXT_ERROR;
}

static KvsimNext next_row(void *cursor, KvsimRequest *request, KvsimError *error)
{
    return trace_cursor_next(cursor, request, error);
}

/* A failed row takes no time, so whoever follows it takes its place in the chain. */
static KvsimNext next_served(void *cursor, KvsimRequest *request, KvsimError *error)
{
    KvsimNext next = trace_cursor_next(cursor, request, error);
    while (next == KVSIM_NEXT_REQUEST &&
           (request->prompt_tokens == 0 || request->output_tokens == 0)) {
        const KvsimRequest failed = *request;
        next = trace_cursor_next(cursor, request, error);
        if (next == KVSIM_NEXT_REQUEST && request->follows) {
            request->follows = failed.follows;
            request->think_ns =
                failed.follows ? MIN(failed.think_ns + request->think_ns, KVSIM_MAX_TIME_NS) : 0;
            request->arrival_ns = failed.follows ? request->arrival_ns : failed.arrival_ns;
        }
    }
    return next;
}

static bool rewind_cursor(void *context, KvsimError *error)
{
    (void)error;
    TraceCursor *cursor = context;
    arena_destroy(cursor->identity.arena);
    restart(cursor);
    return true;
}

KvsimSource trace_source(Arena *arena, const Trace *trace)
{
    return (KvsimSource){trace_cursor_create(arena, trace), next_served, rewind_cursor};
}

KvsimSource trace_source_with_failed(Arena *arena, const Trace *trace)
{
    return (KvsimSource){trace_cursor_create(arena, trace), next_row, rewind_cursor};
}

const TraceFacts *trace_facts(const Trace *trace)
{
    return &trace->facts;
}

uint64_t trace_conversation_of(const Trace *trace, uint64_t session)
{
    const MapValue *top = map_find(&trace->top_sessions, session);
    return top != NULL ? (uint64_t)top->number : session;
}

const char *trace_adapter_name(const Trace *trace, uint64_t adapter)
{
    const MapValue *name = map_find(&trace->adapter_names, adapter);
    return name != NULL ? name->pointer : NULL;
}
